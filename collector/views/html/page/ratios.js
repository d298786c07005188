// Ratios of two events: those that `pmcb report` shows, such as IPC, and rates that any recording allows.

import { CPU, WALL } from "pmcb/data.js";
import { ABSENT, formatCount, formatPercent } from "pmcb/units.js";

/** @import {Costs, ProfileData, StoredRatio} from "pmcb/data.js" */

const SCALES = { plain: 1, share: 1, perThousand: 1e3, perMillion: 1e6 };

/**
 * Null if one of them was not counted.
 * @param {number} events a bit for each
 * @param {Costs} costs
 */
function sumOf(events, costs) {
  let sum = 0;
  for (const [event, cost] of costs.entries()) {
    if (!((events >>> event) & 1)) continue;
    if (cost === null) return null;
    sum += cost;
  }
  return sum;
}

export class Ratio {
  #stored;

  /** @param {StoredRatio} stored */
  constructor(stored) {
    this.#stored = stored;
    this.name = stored.name;
    this.higherIsBetter =
      stored.kind === "plain" || stored.name.startsWith("retiring") || stored.numerator === CPU;
  }

  /**
   * Null if either event was not counted, or if the denominator is lost in its error.
   * @param {Costs} costs
   * @param {Costs} errors
   */
  of(costs, errors = []) {
    const { numerator, denominator, kind } = this.#stored;
    const { added = 2 ** numerator, subtracted = 0, dividedBy = 2 ** denominator } = this.#stored;
    const [above, less, below] = [added, subtracted, dividedBy].map((events) => sumOf(events, costs));
    if (above === null || less === null || below === null) return null;
    if (below <= 2 * (sumOf(dividedBy, errors) ?? 0)) return null;
    return (SCALES[kind] * Math.max(above - less, 0)) / below;
  }

  /** @param {number | null} value */
  format(value) {
    if (this.#stored.kind === "share") return formatPercent(value);
    return this.#stored.kind === "perMillion" ? formatCount(value) : (value?.toFixed(2) ?? ABSENT);
  }
}

/** The recording's own come first. @param {ProfileData} data */
export function findRatios({ ratios, events }) {
  const all = [...ratios];
  all.push({ name: "cpu/wall", numerator: CPU, denominator: WALL, kind: "share" });
  events.forEach(({ name, isTime }, numerator) => {
    if (!isTime && !ratios.some((ratio) => ratio.numerator === numerator || ratio.denominator === numerator))
      all.push({ name: `${name}/cpu ms`, numerator, denominator: CPU, kind: "perMillion" });
  });
  return all.map((stored) => new Ratio(stored));
}
