// A flame graph of any weighted tree, drawn from the top down with the heaviest child on the left.

import { button, element, muted } from "pmcb/dom.js";
import { Surface } from "pmcb/surface.js";
import { formatPercent } from "pmcb/units.js";

/** @import {Child, Description} from "pmcb/dom.js" */

/**
 * @typedef {object} Appearance
 * @property {ArrayLike<number | null>} weights With callees. A new array lays the graph out anew.
 * @property {number} whole What shares are shares of.
 * @property {(node: number) => string} label
 * @property {(node: number) => string} figure Shown after the label where there is room.
 * @property {(node: number) => string} colour
 * @property {(node: number) => Description} describe
 * @property {((node: number) => boolean) | null} matches The search, if there is one.
 *
 * @typedef {{node: number, x: number, width: number}} Frame
 */

const ROW = 19;
const MARGIN = 10;
const THINNEST = 0.2;

export class FlameGraph {
  /** @type {Appearance | null} */
  #appearance = null;
  /** @type {number[][]} */
  #children = [];
  /** @type {Frame[][]} By depth: those wide enough to draw. */
  #rows = [];
  /** @type {Uint8Array | null} Whether each node matches the search. */
  #found = null;
  #zoom = 0;
  #cursor = -1;
  #parents;
  #depths;
  #onSelect;
  #matchSummary = muted("");
  #reset = button({}, () => this.#zoomTo(0), "Reset zoom");
  #surface = new Surface(
    "Flame graph",
    [
      ["←↑↓→", "move"],
      ["Enter", "zoom"],
      ["n", "next match"],
      ["Esc", "reset"],
    ],
    () => this.#draw(),
  );

  /**
   * @param {number[]} parents Node 0 is the root, and a parent precedes its children.
   * @param {Child[]} tools
   * @param {(node: number) => void} onSelect
   */
  constructor(parents, tools, onSelect) {
    this.#parents = parents;
    this.#onSelect = onSelect;
    this.#depths = new Uint32Array(parents.length);
    for (let node = 1; node < parents.length; node++) this.#depths[node] = this.#depths[parents[node]] + 1;

    this.#matchSummary.id = "matches";
    const end = element("div", { class: "end" }, this.#matchSummary, this.#reset);
    const { scroller, footer } = this.#surface;
    this.element = element(
      "div",
      { class: "view" },
      element("div", { class: "toolbar" }, ...tools, end),
      scroller,
      footer,
    );
    this.#listen();
  }

  /** @param {Appearance} appearance */
  show(appearance) {
    const isReweighted = appearance.weights !== this.#appearance?.weights;
    this.#appearance = appearance;
    if (isReweighted) this.#sortChildren();
    this.#search(appearance);
    this.#surface.drawNow();
  }

  /** @param {number} node */
  #weight(node) {
    return this.#appearance?.weights[node] ?? 0;
  }

  #sortChildren() {
    this.#children = this.#parents.map(() => []);
    for (let node = 1; node < this.#parents.length; node++)
      if (this.#weight(node) > 0) this.#children[this.#parents[node]].push(node);
    for (const children of this.#children) children.sort((a, b) => this.#weight(b) - this.#weight(a));
    while (this.#zoom > 0 && this.#weight(this.#zoom) === 0) this.#zoom = this.#parents[this.#zoom];
    while (this.#cursor > 0 && this.#weight(this.#cursor) === 0) this.#cursor = this.#parents[this.#cursor];
  }

  /** @param {Appearance} appearance */
  #search({ matches, whole }) {
    this.#found = null;
    this.#matchSummary.textContent = "";
    if (!matches) return;
    const found = (this.#found = new Uint8Array(this.#parents.length));
    const isWithinMatch = new Uint8Array(found.length);
    let weight = 0;
    for (let node = 1; node < found.length; node++) {
      const isMatch = this.#weight(node) > 0 && matches(node);
      if (isMatch && !isWithinMatch[this.#parents[node]]) weight += this.#weight(node);
      isWithinMatch[node] = Number(isMatch) | isWithinMatch[this.#parents[node]];
      found[node] = Number(isMatch);
    }
    this.#matchSummary.textContent = weight ? `${formatPercent(weight / whole)} matched` : "no match";
  }

  #layOut() {
    const width = this.#surface.width - 2 * MARGIN;
    const scale = width / this.#weight(this.#zoom);
    this.#rows = [];
    for (let node = this.#zoom; node >= 0; node = this.#parents[node])
      this.#rows[this.#depths[node]] = [{ node, x: MARGIN, width }];
    for (;;) {
      /** @type {Frame[]} */
      const row = [];
      for (let { node, x } of this.#rows[this.#rows.length - 1]) {
        for (const child of this.#children[node]) {
          const frame = { node: child, x, width: this.#weight(child) * scale };
          if (frame.width < THINNEST) break;
          row.push(frame);
          x += frame.width;
        }
      }
      if (row.length === 0) return;
      this.#rows.push(row);
    }
  }

  #draw() {
    const surface = this.#surface;
    const appearance = this.#appearance;
    if (!appearance) return;
    this.#layOut();
    surface.setContentHeight(this.#rows.length * ROW + 2 * MARGIN);
    const top = surface.top;
    this.#rows.forEach((row, depth) => {
      const y = MARGIN + depth * ROW - top;
      if (y > -ROW && y < surface.height) for (const frame of row) this.#drawFrame(appearance, frame, y);
    });
    surface.context.globalAlpha = 1;
    const cursor = this.#frameOf(this.#cursor);
    if (cursor)
      surface.outline(
        cursor.x,
        MARGIN + this.#depths[cursor.node] * ROW - top,
        Math.max(1, cursor.width - 1),
        ROW - 1,
      );
    if (this.#weight(0) === 0)
      surface.text(
        surface.theme.muted,
        "No function had any of this cost.",
        MARGIN + 6,
        MARGIN + 2 * ROW,
        400,
      );
    surface.setStatus(appearance.describe(Math.max(0, this.#cursor)));
    this.#reset.disabled = this.#zoom === 0;
  }

  /** @param {Appearance} appearance @param {Frame} frame @param {number} y */
  #drawFrame(appearance, { node, x, width }, y) {
    const surface = this.#surface;
    const isMatch = this.#found?.[node] === 1;
    const isFaint = this.#found ? !isMatch : this.#depths[node] < this.#depths[this.#zoom];
    surface.context.globalAlpha = isFaint ? 0.3 : 1;
    surface.box(appearance.colour(node), x, y, width > 2 ? width - 1 : width, ROW - 1, 3);
    surface.context.globalAlpha = isFaint ? 0.65 : 1;
    if (width < 30) return;
    const used = surface.text(surface.theme.text, appearance.label(node), x + 5, y + ROW / 2 - 1, width - 9);
    if (width - used < 80) return;
    surface.context.globalAlpha *= 0.65;
    surface.text(
      surface.theme.text,
      appearance.figure(node),
      x + used + 12,
      y + ROW / 2 - 1,
      width - used - 16,
    );
  }

  /** @param {number} node */
  #frameOf(node) {
    return this.#rows[this.#depths[node]]?.find((frame) => frame.node === node);
  }

  /** @param {MouseEvent} event */
  #nodeAt({ offsetX, offsetY }) {
    const row = this.#rows[Math.floor((offsetY + this.#surface.top - MARGIN) / ROW)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.node;
  }

  /** @param {number} node */
  #zoomTo(node) {
    this.#zoom = node;
    this.#moveTo(node);
  }

  /** @param {number | undefined} node */
  #moveTo(node) {
    if (node === undefined || node < 0) return;
    this.#cursor = node;
    this.#layOut();
    if (!this.#frameOf(node)) this.#zoom = 0;
    this.#layOut();
    if (!this.#frameOf(node)) this.#zoom = node;
    this.#onSelect(node);
    this.#surface.drawNow();
    this.#surface.reveal(this.#depths[node] * ROW, (this.#depths[node] + 1) * ROW + 2 * MARGIN);
  }

  /** @param {number} step */
  #moveSideways(step) {
    const row = this.#rows[this.#depths[this.#cursor]] ?? [];
    this.#moveTo(row[row.findIndex((frame) => frame.node === this.#cursor) + step]?.node);
  }

  /** Goes through the matches from the heaviest. */
  #moveToNextMatch() {
    const matches = this.#parents.map((_, node) => node).filter((node) => this.#found?.[node] === 1);
    matches.sort((a, b) => this.#weight(b) - this.#weight(a));
    this.#moveTo(matches[(matches.indexOf(this.#cursor) + 1) % matches.length]);
  }

  #listen() {
    const surface = this.#surface;
    surface.canvas.addEventListener("pointermove", (event) => {
      const node = this.#nodeAt(event);
      surface.canvas.style.cursor = node === undefined ? "" : "pointer";
      surface.showTooltip(node === undefined ? null : (this.#appearance?.describe(node) ?? null), event);
    });
    surface.canvas.addEventListener("click", (event) => {
      const node = this.#nodeAt(event);
      if (node !== undefined) this.#zoomTo(node);
    });
    surface.onKeys({
      ArrowUp: () => this.#moveTo(this.#parents[this.#cursor]),
      ArrowDown: () => this.#moveTo(this.#children[Math.max(0, this.#cursor)][0]),
      ArrowLeft: () => this.#moveSideways(-1),
      ArrowRight: () => this.#moveSideways(1),
      Enter: () => this.#zoomTo(Math.max(0, this.#cursor)),
      Escape: () => this.#zoomTo(0),
      n: () => this.#moveToNextMatch(),
    });
  }
}
