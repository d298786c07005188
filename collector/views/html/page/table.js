// A sortable table that can be walked with the arrow keys. Long ones are shown a page at a time.

import { button, element, fill } from "pmcb/dom.js";
import { stepAround } from "pmcb/search.js";
import { formatExact } from "pmcb/units.js";

/** @import {Child} from "pmcb/dom.js" */
/** @import {Keys, Matches, Shell} from "pmcb/shell.js" */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [hint]
 * @property {"text" | "text wide"} [style] Numbers have none. One column should be wide.
 * @property {boolean} [isMinor] A narrow screen leaves it out.
 * @property {(row: Row) => number | string | null} value To sort by. Null always comes last.
 * @property {(row: Row) => Child} [show] If not the value.
 */

/**
 * @template Row
 * @typedef {object} Actions
 * @property {(row: Row, gesture?: string) => void} [select]
 * @property {(row: Row) => void} [open] For a click or Enter, if those do more than select.
 */

const PAGE = 150;
const NEIGHBOURS = 10;

/** @template Row */
export class Table {
  element = element("div");
  /** @type {Column<Row>[]} */
  #columns = [];
  /** @type {Row[]} Sorted. */
  #rows = [];
  #current = -1;
  /** @type {unknown} */
  #scrolledTo = null;
  #limit = PAGE;
  #shell;
  #sortKey;
  #usualSort;
  #actions;

  /** @type {Keys} */
  keys = {
    ArrowDown: () => this.#moveTo(this.#current + 1),
    ArrowUp: () => this.#moveTo(this.#current - 1),
    PageDown: () => this.#moveTo(this.#current + 20),
    PageUp: () => this.#moveTo(this.#current - 20),
    Home: () => this.#moveTo(0),
    End: () => this.#moveTo(Infinity),
    Enter: () => this.#open(Math.max(0, this.#current)),
  };

  /**
   * @param {Shell} shell
   * @param {string} name Under which the address keeps its order.
   * @param {string} usualSort A column's title, or "" for the order that the rows come in.
   * @param {Actions<Row>} actions
   */
  constructor(shell, name, usualSort, actions = {}) {
    this.#shell = shell;
    this.#sortKey = `sort-${name}`;
    this.#usualSort = usualSort;
    this.#actions = actions;
  }

  /** @param {Column<Row>[]} columns @param {Row[]} rows @param {unknown} selected */
  show(columns, rows, selected = null) {
    this.#columns = columns;
    this.#rows = this.#sorted(rows);
    this.#current = this.#rows.findIndex((row) => row === selected);
    this.#render();
    if (selected !== this.#scrolledTo)
      this.element.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
    this.#scrolledTo = selected;
  }

  /** Its rows are those that match. @returns {Matches} */
  matches() {
    const [count, position] = [this.#rows.length, this.#current];
    return { count, position, step: (by) => this.#moveTo(stepAround(position, by, count)) };
  }

  /** A leading minus in the address reverses it. */
  #order() {
    const wanted = this.#shell.get(this.#sortKey) || this.#usualSort;
    const column = this.#columns.find(({ title }) => title === wanted.replace(/^-/, ""));
    const isReversed = wanted.startsWith("-");
    return { column, isReversed, isAscending: Boolean(column?.style) !== isReversed };
  }

  /** @param {Row[]} rows */
  #sorted(rows) {
    const { column, isAscending } = this.#order();
    if (!column) return rows;
    return rows
      .map((row) => ({ row, key: column.value(row) }))
      .sort(({ key: a }, { key: b }) => {
        if (a === null || b === null) return Number(a === null) - Number(b === null);
        return (isAscending ? 1 : -1) * (Number(a > b) - Number(a < b));
      })
      .map(({ row }) => row);
  }

  /** @param {number} index */
  #moveTo(index) {
    const row = this.#rows[Math.max(0, Math.min(this.#rows.length - 1, index))];
    if (row) this.#actions.select?.(row, "moving");
  }

  /** @param {number} index */
  #open(index) {
    if (index < this.#rows.length) (this.#actions.open ?? this.#actions.select)?.(this.#rows[index]);
  }

  /** The first page, and the rows around the current one if that comes later. */
  #lines() {
    const first = Math.max(this.#limit, this.#current - NEIGHBOURS);
    const later = this.#current < this.#limit ? [] : this.#rows.slice(first, this.#current + NEIGHBOURS + 1);
    const gap = element(
      "td",
      { class: "text muted", colspan: String(this.#columns.length) },
      `… ${formatExact(first - this.#limit)} rows …`,
    );
    return [
      ...this.#rows.slice(0, this.#limit).map((row, index) => this.#line(row, index)),
      ...(later.length > 0 && first > this.#limit ? [element("tr", {}, gap)] : []),
      ...later.map((row, index) => this.#line(row, first + index)),
    ];
  }

  #render() {
    const focus = this.element.contains(document.activeElement) ? document.activeElement : null;
    const focusedHeading = focus?.closest("th")?.cellIndex;
    const lines = this.#lines();
    const focusable = lines.find((line) => line.hasAttribute("aria-current")) ?? lines[0];
    if (focusable && this.#actions.select) focusable.tabIndex = 0;
    const head = element(
      "thead",
      {},
      element("tr", {}, ...this.#columns.map((column) => this.#heading(column))),
    );
    const rest = this.#rows.length - this.#limit;
    const showMore = () => {
      this.#limit += 4 * PAGE;
      this.#render();
    };
    fill(this.element, [
      element("table", { class: "sortable" }, head, element("tbody", {}, ...lines)),
      rest > 0 && button({ class: "more" }, showMore, `Show more (${formatExact(rest)} left)`),
      this.#rows.length === 0 && element("p", { class: "empty" }, "Nothing matches."),
    ]);
    if (focusedHeading !== undefined) head.querySelectorAll("button")[focusedHeading]?.focus();
    else if (focus) focusable?.focus({ preventScroll: true });
  }

  /** @param {Column<Row>} column */
  #heading(column) {
    const order = this.#order();
    const isSorted = column === order.column;
    const sort = () =>
      this.#shell.go({ [this.#sortKey]: (isSorted && !order.isReversed ? "-" : "") + column.title });
    const cell = element(
      "th",
      { class: classOf(column) },
      button({ title: column.hint ?? "" }, sort, column.title),
    );
    if (isSorted) cell.setAttribute("aria-sort", order.isAscending ? "ascending" : "descending");
    return cell;
  }

  /** @param {Row} row @param {number} index */
  #line(row, index) {
    const cells = this.#columns.map((column) =>
      element(
        "td",
        { class: classOf(column) },
        column.show ? column.show(row) : String(column.value(row) ?? ""),
      ),
    );
    const line = element("tr", {}, ...cells);
    if (!this.#actions.select) return line;
    line.tabIndex = -1;
    if (index === this.#current) line.setAttribute("aria-current", "true");
    line.addEventListener("click", () => this.#open(index));
    return line;
  }
}

/** @template Row @param {Column<Row>} column */
function classOf({ style, isMinor }) {
  return [style, isMinor && "minor"].filter(Boolean).join(" ");
}

/** A view that is one table. @template Row @param {Table<Row>} table @param {() => void} refresh @param {Child[]} above */
export function tableView(table, refresh, ...above) {
  const scroller = element("div", { class: "scroller" }, table.element);
  return {
    element: element("div", { class: "view" }, ...above, scroller),
    refresh,
    keys: table.keys,
    matches: () => table.matches(),
  };
}
