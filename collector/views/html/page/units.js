// Numbers for people, to three figures, as the terminal shows them. What was not counted is a dash.

/** @import {Unit} from "pmcb/data.js" */

export const ABSENT = "–";

/** @param {number} value @param {string[]} units */
function scaled(value, units) {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  const size = Math.abs(value);
  const isWhole = size >= 99.95 || (unit === 0 && Number.isInteger(value));
  return value.toFixed(isWhole ? 0 : size >= 9.995 ? 1 : 2) + units[unit];
}

/** @param {number | null} ns */
export function formatTime(ns) {
  if (ns === null) return ABSENT;
  return ns === 0 ? "0" : scaled(ns, [" ns", " µs", " ms", " s"]);
}

/** @param {number | null} count */
export function formatCount(count) {
  if (count === null) return ABSENT;
  if (count > 0 && count < 0.005) return "<0.01";
  return scaled(count, Math.abs(count) < 9999.5 ? [""] : ["", "k", "M", "G", "T", "P", "E"]);
}

/** @param {Unit} event @param {number | null} cost */
export function formatCost(event, cost) {
  return event.isTime ? formatTime(cost) : formatCount(cost);
}

/** @param {number | null} share */
export function formatPercent(share) {
  return share === null ? ABSENT : `${(100 * share).toFixed(Math.abs(share) >= 0.9995 ? 0 : 1)}%`;
}

const grouping = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });

/** @param {number | null} count */
export function formatExact(count) {
  return count === null ? ABSENT : grouping.format(count);
}

/** @param {number} count @param {string} one */
export function counted(count, one, many = `${one}s`) {
  return `${formatExact(count)} ${count === 1 ? one : many}`;
}

/** A moment, with the digits that tell it from one `step` later. @param {number} ns @param {number} step */
export function formatMoment(ns, step) {
  if (ns === 0) return "0";
  const power = Math.min(3, Math.max(0, Math.floor(Math.log10(Math.max(ns, step)) / 3)));
  const decimals = Math.max(0, 3 * power - Math.floor(Math.log10(Math.max(step, 1)) + 1e-9));
  return `${(ns / 1000 ** power).toFixed(decimals)} ${["ns", "µs", "ms", "s"][power]}`;
}

/** Null unless both were counted and the quotient exists. @param {number | null} a @param {number | null} b */
export function divide(a, b) {
  return a === null || !b ? null : a / b;
}
