// Self cost by line of source, as a table and in the side panel.

import { bar, element, muted } from "pmcb/dom.js";
import { selfColumns } from "pmcb/functions_view.js";
import { selecting } from "pmcb/profile.js";
import { Table, tableView } from "pmcb/table.js";
import { counted, divide, formatCost, formatPercent } from "pmcb/units.js";

/** @import {Func, Line} from "pmcb/data.js" */
/** @import {Child} from "pmcb/dom.js" */
/** @import {Profile} from "pmcb/profile.js" */
/** @import {Column} from "pmcb/table.js" */

const MOST_BARS = 5;

/** @param {Line} line */
function placeOf({ file, line }) {
  return `${file.split("/").at(-1)}:${line}`;
}

/** @param {Profile} profile @returns {Column<Line>[]} */
function columns(profile) {
  const { functions, lines } = profile.sums.stored;
  return [
    {
      title: "Line",
      style: "text",
      value: (line) => `${placeOf({ ...line, line: 0 })}${String(line.line).padStart(10, "0")}`,
      show: (line) => element("span", { title: line.file }, placeOf(line)),
    },
    {
      title: "Function",
      style: "text wide",
      value: (line) => functions[line.function].label,
      show: (line) =>
        element(
          "span",
          {},
          functions[line.function].label,
          line.inlined && muted(` > ${line.inlined}, inlined`),
        ),
    },
    ...selfColumns(profile, lines),
  ];
}

/** @param {Profile} profile */
export function linesView(profile) {
  const { shell } = profile;
  /** @type {Table<Line>} */
  const table = new Table(shell, "lines", "Self", {
    select: (line, gesture) =>
      shell.go({ ...selecting(profile.sums.stored.functions[line.function]), line: placeOf(line) }, gesture),
  });
  const note = element("div", { class: "toolbar muted" });
  function refresh() {
    const { functions, lines, linesLeftOut } = profile.sums.stored;
    const { search } = shell;
    const matching = search?.among(functions);
    /** @param {Line} line */
    const isMatch = (line) =>
      matching?.has(functions[line.function]) ||
      search?.matches(placeOf(line)) ||
      search?.matches(line.inlined);
    const rows = lines.filter((line) => line.self[profile.eventIndex] && (!search || isMatch(line)));
    const selected = rows.find(
      (line) => placeOf(line) === shell.get("line") && functions[line.function].label === shell.get("select"),
    );
    note.textContent = profile.sums.range
      ? "For a range of time the page has no lines; pmcb report --lines --time has."
      : `${linesLeftOut ? `${counted(linesLeftOut, "cheaper line")} left out. ` : ""}pmcb annotate FUNCTION shows the source.`;
    table.show(columns(profile), rows, selected);
  }
  return tableView(table, refresh, note);
}

/** @param {Profile} profile @param {Func} func @returns {Child[]} */
export function costliestLines({ sums, shell, event, eventIndex }, func) {
  const { functions, lines } = sums.stored;
  /** @param {Line} line */
  const self = (line) => line.self[eventIndex] ?? 0;
  const own = lines
    .filter((line) => functions[line.function] === func && self(line) > 0)
    .sort((a, b) => self(b) - self(a));
  const bars = own.slice(0, MOST_BARS).map((line) => {
    const share = divide(self(line), func.self[eventIndex]);
    const show = () => shell.go({ view: "lines", line: placeOf(line) });
    return bar(placeOf(line), formatCost(event, self(line)), formatPercent(share), share, show);
  });
  return bars.length > 0 ? [element("h3", {}, "Lines"), element("div", { id: "lines" }, ...bars)] : [];
}
