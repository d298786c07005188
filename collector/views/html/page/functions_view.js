// The tables of functions and of regions.

import { element, muted, swatch, withBar } from "pmcb/dom.js";
import { Table } from "pmcb/table.js";
import { ABSENT, divide, formatCost, formatExact, formatPercent } from "pmcb/units.js";

/** @import {Func, Region} from "pmcb/data.js" */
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

/** @param {Profile} profile @returns {Column<Region>[]} */
function totalColumns(profile) {
  const index = profile.eventIndex;
  return [
    costColumn(profile, "Total", "With callees", (/** @type {Region} */ row) => row.total[index]),
    { title: "Calls", value: (row) => row.calls, show: (row) => formatExact(row.calls) },
    costColumn(profile, "Per call", "Total for each call", (/** @type {Region} */ row) =>
      divide(row.total[index], row.calls),
    ),
  ];
}

/** @param {Ratio} ratio @returns {Column<Func>} */
function ratioColumn(ratio) {
  /** @param {Func} func */
  const value = (func) => ratio.of(func.self, func.error);
  return { title: ratio.name, hint: "Without callees", value, show: (func) => ratio.format(value(func)) };
}

/** @param {Profile} profile @returns {Column<Func>[]} */
function functionColumns(profile) {
  const index = profile.eventIndex;
  /** @param {Func} func */
  const share = (func) => divide(func.self[index], profile.whole);
  const greatest = profile.data.functions.reduce((most, func) => Math.max(most, share(func) ?? 0), 0);
  return [
    {
      title: "Function",
      style: "text wide",
      value: (func) => func.shortName,
      show: (func) => element("span", { title: func.name }, swatch(profile.colourOf(func)), func.shortName),
    },
    { title: "Module", style: "text", value: (func) => func.module, show: (func) => muted(func.module) },
    {
      title: "Share",
      hint: "Of the program's own cost",
      value: share,
      show: (func) => withBar(formatPercent(share(func)), divide(share(func), greatest)),
    },
    costColumn(profile, "Self", "Without callees", (/** @type {Func} */ func) => func.self[index]),
    {
      title: "Error",
      hint: "One standard error of self",
      value: (func) => func.error[index],
      show: (func) =>
        muted(func.error[index] === null ? ABSENT : `± ${formatCost(profile.event, func.error[index])}`),
    },
    ...totalColumns(profile),
    ...profile.ratios.slice(0, profile.data.ratios.length).map(ratioColumn),
  ];
}

/** @param {Profile} profile @returns {Column<Region>[]} */
function regionColumns(profile) {
  /** @param {string} title @param {"median" | "p99" | "max"} key */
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
    statistic("Median", "median"),
    statistic("p99", "p99"),
    statistic("Max", "max"),
  ];
}

/**
 * @template {Region} Row
 * @param {Profile} profile
 * @param {Row[]} rows
 * @param {string} sortedBy
 * @param {(profile: Profile) => Column<Row>[]} columns
 */
function tableView(profile, rows, sortedBy, columns) {
  const table = new Table(sortedBy, (/** @type {Row} */ row) => profile.select(row));
  return {
    element: element("div", { class: "view" }, element("div", { class: "scroller" }, table.element)),
    refresh() {
      const { matches } = profile.shell;
      table.show(
        columns(profile),
        matches ? rows.filter((row) => matches(row.name)) : rows,
        profile.selected,
      );
    },
  };
}

/** @param {Profile} profile */
export function functionsView(profile) {
  return tableView(profile, profile.data.functions, "Self", functionColumns);
}

/** @param {Profile} profile */
export function regionsView(profile) {
  return tableView(profile, profile.data.regions, "Total", regionColumns);
}
