// Which part of the recording the page shows, and with which frames.

import { parseRange, rangeText } from "pmcb/address.js";
import { unpack } from "pmcb/data.js";
import { Menu } from "pmcb/dom.js";
import { Sums } from "pmcb/sums.js";
import { formatMoment } from "pmcb/units.js";

/** @import {ProfileData, StoredSums, Times} from "pmcb/data.js" */
/** @import {Shell} from "pmcb/shell.js" */

/** @param {number[]} edges @param {number} time */
function nearestEdge(edges, time) {
  const after = edges.findIndex((edge) => edge >= time);
  if (after <= 0) return after < 0 ? edges.length - 1 : 0;
  return edges[after] - time <= time - edges[after - 1] ? after : after - 1;
}

/** At least one. @param {Times} times @param {[number, number]} range */
function binsOf({ edges }, [from, to]) {
  const first = Math.min(nearestEdge(edges, from), edges.length - 2);
  return [first, Math.max(first + 1, nearestEdge(edges, to))];
}

/** @param {[number, number]} range */
export function describeRange([from, to]) {
  return `${formatMoment(from, (to - from) / 100)} to ${formatMoment(to, (to - from) / 100)}`;
}

export class Scope {
  #data;
  #shell;
  #key = "";
  /** @type {Promise<Sums>} */
  #loading;

  /** @param {ProfileData} data @param {Shell} shell */
  constructor(data, shell) {
    this.#data = data;
    this.#shell = shell;
    /** What the exporter was asked for. The timeline and single calls always refer to these. */
    this.base = this.sums = new Sums(data.sums);
    this.#loading = Promise.resolve(this.base);
    this.partMenu = new Menu("Part", (value) => {
      const [, key, choice] = /^(time|slow)=(.*)/s.exec(value) ?? [];
      shell.go({
        time: null,
        slow: null,
        ...(key === "slow" && { frames: null }),
        ...(key && { [key]: choice }),
      });
    });
    this.framesMenu = new Menu("Frames", (frames) => shell.go({ frames, slow: null }));
  }

  /** The number of the variant that the address names, or -1. */
  get #variant() {
    return this.#data.variants.findLastIndex(({ key, name }) => this.#shell.get(key) === name);
  }

  get #isSlowCalls() {
    return this.#data.variants[this.#variant]?.key === "slow";
  }

  /** @param {number} variant */
  #timesOf(variant) {
    return /** @type {Promise<Times>} */ (unpack(variant < 0 ? "times" : `times-${variant}`));
  }

  /** @param {number} variant @param {[number, number] | null} range */
  async #read(variant, range) {
    const whole =
      variant < 0
        ? this.base
        : new Sums(/** @type {{sums: StoredSums}} */ (await unpack(`sums-${variant}`)).sums);
    if (!range) return whole;
    const times = await this.#timesOf(variant);
    const [first, end] = binsOf(times, range);
    return whole.within(times, first, end);
  }

  async load() {
    const range = this.#isSlowCalls ? null : parseRange(this.#shell.get("time"));
    const key = [this.#variant, range].join();
    if (key !== this.#key) this.#loading = this.#read(this.#variant, range);
    this.#key = key;
    const sums = await this.#loading;
    if (key === this.#key) this.sums = sums;
  }

  /** The address gets the range as it will be added up. @param {number} from @param {number} to */
  async chooseTime(from, to) {
    const times = await this.#timesOf(this.#isSlowCalls ? -1 : this.#variant);
    const [first, end] = binsOf(times, [from, to]);
    this.#shell.go({
      time: rangeText(times.edges[first], times.edges[end]),
      slow: null,
      select: null,
      region: null,
      module: null,
    });
  }

  refreshMenus() {
    const { windows, variants } = this.#data;
    const { range } = this.sums;
    /** @type {[string, string][]} */
    const parts = [["", this.base.stored.selection ? "all that was exported" : "whole run"]];
    windows.forEach(({ start, end }, index) =>
      parts.push([`time=${rangeText(start, end)}`, `window ${index + 1}`]),
    );
    for (const { key, name, label } of variants) if (key === "slow") parts.push([`slow=${name}`, label]);
    const chosen = range
      ? `time=${rangeText(...range)}`
      : this.#isSlowCalls
        ? `slow=${this.#shell.get("slow")}`
        : "";
    if (range && !parts.some(([value]) => value === chosen)) parts.push([chosen, describeRange(range)]);
    this.partMenu.show(parts, chosen);
    this.partMenu.element.classList.toggle("narrowed", chosen !== "");

    /** @type {[string, string][]} */
    const frames = variants.filter(({ key }) => key === "frames").map(({ name, label }) => [name, label]);
    this.framesMenu.show([["", "functions"], ...frames], this.#shell.get("frames"));
  }
}
