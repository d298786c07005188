// A sortable table that can be walked with the arrow keys. Long ones are shown a page at a time.

import { button, element, fill } from "pmcb/dom.js";
import { formatExact } from "pmcb/units.js";

/** @import {Child} from "pmcb/dom.js" */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [hint]
 * @property {"text" | "text wide"} [style] Numbers have none. One column should be wide.
 * @property {(row: Row) => number | string | null} value To sort by. Null always comes last.
 * @property {(row: Row) => Child} [show] If not the value.
 */

const PAGE = 150;

/** @template Row */
export class Table {
  element = element("div");
  /** @type {Column<Row>[]} */
  #columns = [];
  /** @type {Row[]} */
  #rows = [];
  /** @type {Row | null} */
  #current = null;
  #limit = PAGE;
  #isReversed = false;
  #sortedBy;
  #onSelect;

  /** @param {string} sortedBy A column's title. @param {((row: Row) => void) | null} onSelect */
  constructor(sortedBy, onSelect = null) {
    this.#sortedBy = sortedBy;
    this.#onSelect = onSelect;
  }

  /** @param {Column<Row>[]} columns @param {Row[]} rows @param {unknown} selected */
  show(columns, rows, selected = this.#current) {
    this.#columns = columns;
    this.#rows = rows;
    this.#current = rows.find((row) => row === selected) ?? null;
    this.#render();
  }

  #sortColumn() {
    return this.#columns.find((column) => column.title === this.#sortedBy) ?? this.#columns[0];
  }

  #isAscending() {
    return Boolean(this.#sortColumn().style) !== this.#isReversed;
  }

  #sorted() {
    const { value } = this.#sortColumn();
    const sign = this.#isAscending() ? 1 : -1;
    return this.#rows
      .map((row) => ({ row, key: value(row) }))
      .sort(({ key: a }, { key: b }) => {
        if (a === null || b === null) return Number(a === null) - Number(b === null);
        return sign * (Number(a > b) - Number(a < b));
      })
      .map(({ row }) => row);
  }

  #render() {
    const hadFocus =
      Boolean(document.activeElement?.closest("tbody")) && this.element.contains(document.activeElement);
    const sorted = this.#sorted();
    const lines = sorted.slice(0, this.#limit).map((row, index) => this.#line(row, index, sorted));
    const focusable = lines.find((line) => line.hasAttribute("aria-current")) ?? lines[0];
    if (focusable && this.#onSelect) focusable.tabIndex = 0;
    const head = element(
      "thead",
      {},
      element("tr", {}, ...this.#columns.map((column) => this.#heading(column))),
    );
    const rest = sorted.length - lines.length;
    const showMore = () => {
      this.#limit += 4 * PAGE;
      this.#render();
    };
    fill(this.element, [
      element("table", { class: "sortable" }, head, element("tbody", {}, ...lines)),
      rest > 0 && button({ class: "more" }, showMore, `Show more (${formatExact(rest)} left)`),
      sorted.length === 0 && element("p", { class: "empty" }, "Nothing matches."),
    ]);
    if (hadFocus) focusable?.focus();
  }

  /** @param {Column<Row>} column */
  #heading(column) {
    const isSorted = column === this.#sortColumn();
    const sort = () => {
      this.#isReversed = isSorted && !this.#isReversed;
      this.#sortedBy = column.title;
      this.#render();
      this.element.querySelectorAll("button")[this.#columns.indexOf(column)].focus();
    };
    const cell = element(
      "th",
      { class: column.style ?? "" },
      button({ title: column.hint ?? "" }, sort, column.title),
    );
    if (isSorted) cell.setAttribute("aria-sort", this.#isAscending() ? "ascending" : "descending");
    return cell;
  }

  /** @param {Row} row @param {number} index @param {Row[]} sorted */
  #line(row, index, sorted) {
    const cells = this.#columns.map(({ style, show, value }) =>
      element("td", { class: style ?? "" }, show ? show(row) : String(value(row) ?? "")),
    );
    const line = element("tr", {}, ...cells);
    const onSelect = this.#onSelect;
    if (!onSelect) return line;
    /** @param {number} target */
    const select = (target) => {
      target = Math.max(0, Math.min(sorted.length - 1, target));
      if (target >= this.#limit) this.#limit += PAGE;
      this.#current = sorted[target];
      onSelect(sorted[target]);
    };
    line.tabIndex = -1;
    if (row === this.#current) line.setAttribute("aria-current", "true");
    line.addEventListener("click", () => select(index));
    line.addEventListener("keydown", (event) => {
      const step = { Enter: 0, ArrowDown: 1, ArrowUp: -1, PageDown: 20, PageUp: -20, Home: -index }[
        event.key
      ];
      if (step === undefined) return;
      event.preventDefault();
      select(index + step);
    });
    return line;
  }
}
