// A profile, what the user has chosen in it, and the questions that the views ask of it.

import { functionColour, neutralColour } from "pmcb/colours.js";
import { CPU } from "pmcb/data.js";
import { findRatios } from "pmcb/ratios.js";

/** @import {Costs, Func, PathRef, ProfileData, Region} from "pmcb/data.js" */
/** @import {Shell} from "pmcb/shell.js" */

/** @typedef {{func: Func, cost: number, calls: number}} Edge */

export class Profile {
  /** @type {Func | Region | null} */
  selected = null;
  /** @type {Map<Func, string>} */
  #colours = new Map();
  #coloursTheme = "";
  /** For each path, the first one after it that is not below it. */
  #ends;
  #moduleRanks;

  /** @param {ProfileData} data @param {Shell} shell */
  constructor(data, shell) {
    this.data = data;
    this.shell = shell;
    this.eventIndex = data.event;
    this.ratios = findRatios(data);

    const { parent } = data.paths;
    this.#ends = Uint32Array.from(parent, (_, path) => path + 1);
    for (let path = parent.length - 1; path > 0; path--)
      this.#ends[parent[path]] = Math.max(this.#ends[parent[path]], this.#ends[path]);

    /** @type {Map<string, number>} */
    const costs = new Map();
    for (const func of data.functions)
      if (func.kind === "hooked" || func.kind === "sampled")
        costs.set(func.module, (costs.get(func.module) ?? 0) + (func.self[CPU] ?? 0));
    const modules = [...costs].sort((a, b) => b[1] - a[1]);
    this.#moduleRanks = new Map(modules.map(([module], rank) => [module, rank]));
    /** Those costly enough to be seen, the costliest first. */
    this.modules = modules.filter(([, cost]) => cost >= modules[0][1] / 200).map(([module]) => module);
  }

  get event() {
    return this.data.events[this.eventIndex];
  }

  /** What shares are shares of: the program's own cost, placed or not, as in `pmcb report`. */
  get whole() {
    const { placed, unplaced } = this.data.totals;
    return (placed[this.eventIndex] ?? 0) + (unplaced[this.eventIndex] ?? 0);
  }

  /** @param {Func | Region | null} subject */
  select(subject) {
    this.selected = subject;
    this.shell.refresh();
  }

  /** Null for the root and for no path. @param {PathRef} path @returns {Func | null} */
  functionOf(path) {
    return this.data.functions[path < -1 ? -2 - path : this.data.paths.function[path]] ?? null;
  }

  /** From the outermost. @param {PathRef} path */
  namesOf(path) {
    if (path < -1) return ["…", this.data.functions[-2 - path].shortName];
    const names = [];
    for (; path > 0; path = this.data.paths.parent[path]) names.push(this.functionOf(path)?.shortName ?? "");
    return names.reverse();
  }

  /** @param {number} path @returns {Costs} */
  totalsOf(path) {
    return this.data.paths.total.map((column) => column[path]);
  }

  /** @param {Func | null} func */
  colourOf(func) {
    if (!func) return neutralColour();
    const theme = document.documentElement.dataset.theme ?? "";
    if (theme !== this.#coloursTheme) this.#colours.clear();
    this.#coloursTheme = theme;
    const colour = this.#colours.get(func) ?? functionColour(func, this.#moduleRanks.get(func.module) ?? 0);
    this.#colours.set(func, colour);
    return colour;
  }

  /** Null if there is no search. */
  matchingFunctions() {
    const { matches } = this.shell;
    return matches && new Set(this.data.functions.filter((func) => matches(func.name)));
  }

  /**
   * A function's callers or callees, the costliest first. A call made within a call between the same two
   * functions is counted, but its cost is already in the outer one's.
   * @param {Func} func
   * @param {"callers" | "callees"} side
   * @returns {Edge[]}
   */
  neighbours(func, side) {
    const { parent, calls, total } = this.data.paths;
    /** @type {Map<Func, Edge & {coveredUntil: number}>} */
    const edges = new Map();
    for (let path = 1; path < parent.length; path++) {
      const [own, other] = side === "callers" ? [path, parent[path]] : [parent[path], path];
      const neighbour = this.functionOf(own) === func && this.functionOf(other);
      if (!neighbour) continue;
      const edge = edges.get(neighbour) ?? { func: neighbour, cost: 0, calls: 0, coveredUntil: 0 };
      edges.set(neighbour, edge);
      edge.calls += calls[path];
      if (path < edge.coveredUntil) continue;
      edge.cost += total[this.eventIndex][path] ?? 0;
      edge.coveredUntil = this.#ends[path];
    }
    return [...edges.values()].sort((a, b) => b.cost - a.cost || b.calls - a.calls);
  }
}
