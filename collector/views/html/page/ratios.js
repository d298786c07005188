// Ratios of two events: those that `pmcb report` shows, such as IPC, and rates that any recording allows.

import { CPU, WALL } from "pmcb/data.js";
import { ABSENT, formatCount, formatPercent } from "pmcb/units.js";

/** @import {Costs, ProfileData, StoredRatio} from "pmcb/data.js" */

const SCALES = { plain: 1, share: 1, perThousand: 1e3, perMillion: 1e6 };

export class Ratio {
  #stored;

  /** @param {StoredRatio} stored */
  constructor(stored) {
    this.#stored = stored;
    this.name = stored.name;
    this.higherIsBetter = stored.kind === "plain" || stored.numerator === CPU;
  }

  /**
   * Null if either event was not counted, or if the denominator is lost in its error.
   * @param {Costs} costs
   * @param {Costs} errors
   */
  of(costs, errors = []) {
    const { numerator, denominator, kind } = this.#stored;
    const [above, below] = [costs[numerator], costs[denominator]];
    if (above === null || below === null || below <= 2 * (errors[denominator] ?? 0)) return null;
    return (SCALES[kind] * above) / below;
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
