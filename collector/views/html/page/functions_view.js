// The tables of functions, of modules and of regions.

import { element, muted, swatch, withBar } from "pmcb/dom.js";
import { explainName, explainTier } from "pmcb/glossary.js";
import { Table, tableView } from "pmcb/table.js";
import { ABSENT, divide, formatCost, formatExact, formatPercent } from "pmcb/units.js";

/** @import {Costs, Func, Module, Region} from "pmcb/data.js" */
/** @import {Profile} from "pmcb/profile.js" */
/** @import {Ratio} from "pmcb/ratios.js" */
/** @import {Column} from "pmcb/table.js" */

/**
 * @template Row
 * @param {Profile} profile
 * @param {string} title
 * @param {string} hint
 * @param {(row: Row) => number | null} value
 * @returns {Column<Row>}
 */
function costColumn(profile, title, hint, value) {
  return { title, hint, value, show: (row) => formatCost(profile.event, value(row)) };
}

/** @param {Profile} profile @returns {Column<Region | Module>[]} */
function totalColumns(profile) {
  const index = profile.eventIndex;
  return [
    costColumn(profile, "Total", "With callees", (/** @type {Region | Module} */ row) => row.total[index]),
    { title: "Calls", isMinor: true, value: (row) => row.calls, show: (row) => formatExact(row.calls) },
  ];
}

/** @param {Profile} profile @returns {Column<Region>} */
function perCallColumn(profile) {
  /** @param {Region} row */
  const value = (row) => divide(row.total[profile.eventIndex], row.calls);
  return { ...costColumn(profile, "Per call", "Total for each call", value), isMinor: true };
}

/** @param {Profile} profile @param {{self: Costs}[]} rows @returns {Column<{self: Costs}>[]} */
export function selfColumns(profile, rows) {
  const { eventIndex, whole } = profile;
  /** @param {{self: Costs}} row */
  const self = (row) => row.self[eventIndex];
  const greatest = rows.reduce((most, row) => Math.max(most, self(row) ?? 0), 0);
  return [
    {
      title: "Share",
      hint: "Of the program's own cost",
      value: self,
      show: (row) => withBar(formatPercent(divide(self(row), whole)), divide(self(row), greatest)),
    },
    costColumn(profile, "Self", "Without callees", self),
  ];
}

/** @param {Ratio} ratio @returns {Column<Func>} */
function ratioColumn(ratio) {
  /** @param {Func} func */
  const value = (func) => ratio.of(func.self, func.error);
  return {
    title: ratio.name,
    hint: "Without callees",
    isMinor: true,
    value,
    show: (func) => ratio.format(value(func)),
  };
}

/** @param {Profile} profile @returns {Column<Func>[]} */
function functionColumns(profile) {
  const index = profile.eventIndex;
  return [
    {
      title: "Function",
      style: "text wide",
      value: (func) => func.label,
      show: (func) =>
        element(
          "span",
          { title: explainName(func.name) ?? func.name },
          swatch(profile.colourOf(func)),
          func.label,
        ),
    },
    {
      title: "Module",
      style: "text",
      isMinor: true,
      value: (func) => func.module,
      show: (func) => muted(func.module),
    },
    {
      title: "Tier",
      hint: "How it is known: measured, counted or sampled",
      style: "text",
      isMinor: true,
      value: (func) => func.tier,
      show: (func) => element("span", { class: "muted", title: explainTier(func) }, func.tier),
    },
    ...selfColumns(profile, profile.sums.stored.functions),
    {
      title: "Error",
      hint: "One standard error of self",
      isMinor: true,
      value: (func) => func.error[index],
      show: (func) =>
        muted(func.error[index] === null ? ABSENT : `± ${formatCost(profile.event, func.error[index])}`),
    },
    ...totalColumns(profile),
    perCallColumn(profile),
    ...profile.ratios.slice(0, profile.data.ratios.length).map(ratioColumn),
  ];
}

/** @param {Profile} profile @returns {Column<Region>[]} */
function regionColumns(profile) {
  /** @param {string} title @param {"median" | "p99" | "p999" | "max"} key */
  const statistic = (title, key) =>
    costColumn(
      profile,
      title,
      "Of single calls",
      (/** @type {Region} */ region) => region.perCall[profile.eventIndex]?.[key] ?? null,
    );
  return [
    { title: "Region", style: "text wide", value: (region) => region.name },
    ...totalColumns(profile),
    perCallColumn(profile),
    statistic("Median", "median"),
    { ...statistic("p99", "p99"), isMinor: true },
    { ...statistic("p99.9", "p999"), isMinor: true },
    statistic("Max", "max"),
  ];
}

/** @param {Profile} profile @returns {Column<Module>[]} */
function moduleColumns(profile) {
  return [
    { title: "Module", style: "text wide", value: (module) => module.name || "no module" },
    ...selfColumns(profile, profile.sums.stored.modules),
    ...totalColumns(profile),
  ];
}

/**
 * @template {Func | Module | Region} Row
 * @param {Profile} profile
 * @param {string} name
 * @param {string} sortedBy
 * @param {(profile: Profile) => Column<Row>[]} columns
 * @param {() => Row[]} rows Those that match the search.
 */
function subjectsView(profile, name, sortedBy, columns, rows) {
  /** @type {Table<Row>} */
  const table = new Table(profile.shell, name, sortedBy, {
    select: (row, gesture) => profile.select(row, gesture),
  });
  const note = element("div", { class: "toolbar muted" });
  function refresh() {
    const isWhole = name === "regions" && profile.sums !== profile.base;
    note.textContent = "Regions are shown for the whole run.";
    note.hidden = !isWhole;
    const shown = rows().filter((row) => !profile.sums.range || row.total.some(Boolean));
    table.show(columns(profile), shown, profile.selected);
  }
  return tableView(table, refresh, note);
}

/** @param {Profile} profile */
export function functionsView(profile) {
  return subjectsView(profile, "functions", "Self", functionColumns, () => {
    const { functions } = profile.sums.stored;
    const matching = profile.shell.search?.among(functions);
    return functions.filter((func) => matching?.has(func) ?? true);
  });
}

/** @template {{name: string}} Row @param {Profile} profile @param {Row[]} rows */
function named({ shell }, rows) {
  return rows.filter(({ name }) => shell.search?.matches(name) ?? true);
}

/** @param {Profile} profile */
export function modulesView(profile) {
  return subjectsView(profile, "modules", "Self", moduleColumns, () =>
    named(profile, profile.sums.stored.modules),
  );
}

/** @param {Profile} profile */
export function regionsView(profile) {
  return subjectsView(profile, "regions", "Total", regionColumns, () =>
    named(profile, profile.base.stored.regions),
  );
}
