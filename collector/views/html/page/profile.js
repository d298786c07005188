// A profile, and what the address says that the user has chosen in it.

import { functionColour, neutralColour } from "pmcb/colours.js";
import { CPU } from "pmcb/data.js";
import { findRatios } from "pmcb/ratios.js";
import { Scope } from "pmcb/scope.js";

/** @import {Changes} from "pmcb/address.js" */
/** @import {Func, Module, ProfileData, Region} from "pmcb/data.js" */
/** @import {Shell} from "pmcb/shell.js" */

/** @typedef {Func | Region | Module} Subject */

/** The changes of address that select it. @param {Subject | null} subject @returns {Changes} */
export function selecting(subject) {
  const none = { select: null, region: null, module: null };
  if (!subject) return none;
  if ("label" in subject) return { ...none, select: subject.label };
  return { ...none, ["self" in subject ? "module" : "region"]: subject.name };
}

export class Profile {
  /** @type {Map<string, string>} */
  #colours = new Map();
  #coloursTheme = "";
  #moduleRanks;

  /** @param {ProfileData} data @param {Shell} shell */
  constructor(data, shell) {
    this.data = data;
    this.shell = shell;
    this.scope = new Scope(data, shell);
    this.ratios = findRatios(data);

    /** @type {Map<string, number>} */
    const costs = new Map();
    for (const func of data.sums.functions)
      if (func.kind !== "library" && func.kind !== "pseudo")
        costs.set(func.module, (costs.get(func.module) ?? 0) + (func.self[CPU] ?? 0));
    const modules = [...costs].sort((a, b) => b[1] - a[1]);
    this.#moduleRanks = new Map(modules.map(([module], rank) => [module, rank]));
    /** Those costly enough to be seen, the costliest first. */
    this.modules = modules.filter(([, cost]) => cost >= modules[0][1] / 200).map(([module]) => module);
  }

  get base() {
    return this.scope.base;
  }

  get sums() {
    return this.scope.sums;
  }

  get eventIndex() {
    const index = this.data.events.findIndex(({ name }) => name === this.shell.get("event"));
    return index < 0 ? this.data.event : index;
  }

  get event() {
    return this.data.events[this.eventIndex];
  }

  /** What shares are shares of: the program's own cost, placed or not, as in `pmcb report`. */
  get whole() {
    const { placed, unplaced } = this.sums.stored.totals;
    return (placed[this.eventIndex] ?? 0) + (unplaced[this.eventIndex] ?? 0);
  }

  /** @returns {Subject | null} */
  get selected() {
    const { functions, modules } = this.sums.stored;
    const [func, region, module] = ["select", "region", "module"].map((key) => this.shell.get(key));
    if (func) return functions.find(({ label }) => label === func) ?? null;
    if (region) return this.base.stored.regions.find(({ name }) => name === region) ?? null;
    return (module && modules.find(({ name }) => name === module)) || null;
  }

  /** @param {Subject | null} subject @param {string} [gesture] */
  select(subject, gesture) {
    this.shell.go({ ...selecting(subject), frame: null }, gesture);
  }

  /** @param {Pick<Func, "kind" | "label" | "name" | "module"> | null} func */
  colourOf(func) {
    if (!func) return neutralColour();
    const theme = document.documentElement.dataset.theme ?? "";
    if (theme !== this.#coloursTheme) this.#colours.clear();
    this.#coloursTheme = theme;
    const rank = this.#moduleRanks.get(func.module) ?? this.#moduleRanks.size;
    const colour = this.#colours.get(func.label) ?? functionColour(func, rank);
    this.#colours.set(func.label, colour);
    return colour;
  }
}
