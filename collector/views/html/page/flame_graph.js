// A flame graph of any weighted tree, drawn from the top down with the heaviest child on the left.

import { button, element } from "pmcb/dom.js";
import { stepAround } from "pmcb/search.js";
import { Surface } from "pmcb/surface.js";
import { formatPercent } from "pmcb/units.js";

/** @import {Changes} from "pmcb/address.js" */
/** @import {Child, Description} from "pmcb/dom.js" */
/** @import {Keys, Matches, Shell} from "pmcb/shell.js" */

/**
 * @typedef {object} Appearance
 * @property {number[]} parents Node 0 is the root, and a parent precedes its children.
 * @property {ArrayLike<number | null>} weights With callees. A new array lays the graph out anew.
 * @property {number} whole What shares are shares of.
 * @property {(node: number) => string} label
 * @property {(node: number) => string} figure Shown after the label where there is room.
 * @property {(node: number) => string} colour
 * @property {(node: number) => Description} describe
 * @property {((node: number) => boolean) | null} matches The search, if there is one.
 * @property {string} selected The label of the frames to outline.
 * @property {(node: number) => Changes} selecting
 *
 * @typedef {{node: number, x: number, width: number}} Frame
 */

const ROW = 19;
const MARGIN = 10;
const THINNEST = 0.2;
const THINNEST_CURSOR = 3;

/** Continues a hash with some text. @param {number} hash @param {string} text */
function hashOn(hash, text) {
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 16777619);
  return Math.imul(hash ^ (hash >>> 15), 2246822519) + 1;
}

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
  /** @type {number[]} */
  #parents = [];
  #depths = new Uint32Array();
  /** What the address calls each node: a hash of the labels on the way to it, which outlasts a new export. */
  #names = new Uint32Array();
  #scrolledTo = -1;
  #matchedWeight = 0;
  #shell;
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

  /** @type {Keys} */
  keys = {
    ArrowUp: () => this.#moveTo(this.#parents[this.#cursor]),
    ArrowDown: () => this.#moveTo(this.#children[Math.max(0, this.#cursor)][0]),
    ArrowLeft: () => this.#moveSideways(-1),
    ArrowRight: () => this.#moveSideways(1),
    Enter: () => this.#zoomTo(Math.max(0, this.#cursor)),
    Escape: () => this.#zoomTo(0),
  };

  /** @param {Shell} shell @param {Child[]} tools */
  constructor(shell, tools) {
    this.#shell = shell;
    const end = element("div", { class: "end" }, this.#reset);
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
    if (appearance.parents !== this.#parents) this.#adopt(appearance);
    if (isReweighted) this.#sortChildren();
    this.#search(appearance);
    this.#zoom = Math.max(0, this.#nodeInAddress("zoom"));
    this.#cursor = this.#findCursor(appearance);
    this.#makeCursorVisible();
    this.#surface.drawNow();
    if (this.#cursor >= 0 && this.#cursor !== this.#scrolledTo)
      this.#surface.reveal(
        this.#depths[this.#cursor] * ROW,
        (this.#depths[this.#cursor] + 1) * ROW + 2 * MARGIN,
      );
    this.#scrolledTo = this.#cursor;
  }

  /** From the heaviest. @returns {Matches} */
  matches() {
    const nodes = this.#heaviestFirst((node) => this.#found?.[node] === 1);
    const position = nodes.indexOf(this.#cursor);
    return {
      count: nodes.length,
      position,
      note: formatPercent(this.#matchedWeight / (this.#appearance?.whole ?? 1)),
      step: (by) => this.#moveTo(nodes[stepAround(position, by, nodes.length)]),
    };
  }

  /** @param {Appearance} appearance */
  #adopt({ parents, label }) {
    this.#parents = parents;
    this.#depths = new Uint32Array(parents.length);
    this.#names = new Uint32Array(parents.length);
    for (let node = 1; node < parents.length; node++) {
      this.#depths[node] = this.#depths[parents[node]] + 1;
      this.#names[node] = hashOn(this.#names[parents[node]], label(node));
    }
  }

  /** @param {number} node */
  #nameOf(node) {
    return node > 0 ? this.#names[node].toString(36) : null;
  }

  /** Or its nearest caller that has some weight; -1 if there is no such node. @param {string} key */
  #nodeInAddress(key) {
    let node = this.#names.indexOf(parseInt(this.#shell.get(key), 36));
    while (node > 0 && this.#weight(node) === 0) node = this.#parents[node];
    return node;
  }

  /** @param {(node: number) => boolean} isWanted */
  #heaviestFirst(isWanted) {
    const nodes = [];
    for (let node = 1; node < this.#parents.length; node++)
      if (this.#weight(node) > 0 && isWanted(node)) nodes.push(node);
    return nodes.sort((a, b) => this.#weight(b) - this.#weight(a));
  }

  /** Whether it is the zoomed node, above it or below it. @param {number} node */
  #isInZoom(node) {
    let [outer, inner] = [node, this.#zoom].sort((a, b) => a - b);
    while (inner > outer) inner = this.#parents[inner];
    return inner === outer;
  }

  /** A function that was selected elsewhere gets the cursor on its heaviest frame. @param {Appearance} appearance */
  #findCursor({ selected, label }) {
    const cursor = this.#nodeInAddress("frame");
    if (!selected || (cursor > 0 && label(cursor) === selected)) return cursor;
    const nodes = this.#heaviestFirst((node) => label(node) === selected);
    return nodes.find((node) => this.#isInZoom(node)) ?? nodes[0] ?? -1;
  }

  #makeCursorVisible() {
    const cursor = this.#cursor;
    if (cursor < 0) return;
    if (!this.#isInZoom(cursor)) this.#zoom = 0;
    const widest = (this.#weight(cursor) * this.#surface.scroller.clientWidth) / THINNEST_CURSOR;
    if (this.#weight(this.#zoom) <= widest) return;
    this.#zoom = cursor;
    while (this.#zoom > 0 && this.#weight(this.#parents[this.#zoom]) <= widest)
      this.#zoom = this.#parents[this.#zoom];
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
  }

  /** @param {Appearance} appearance */
  #search({ matches }) {
    this.#found = null;
    this.#matchedWeight = 0;
    if (!matches) return;
    const found = (this.#found = new Uint8Array(this.#parents.length));
    const isWithinMatch = new Uint8Array(found.length);
    for (let node = 1; node < found.length; node++) {
      const isMatch = this.#weight(node) > 0 && matches(node);
      if (isMatch && !isWithinMatch[this.#parents[node]]) this.#matchedWeight += this.#weight(node);
      isWithinMatch[node] = Number(isMatch) | isWithinMatch[this.#parents[node]];
      found[node] = Number(isMatch);
    }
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
    for (const { node, x, width } of this.#cursor < 0 ? [] : this.#rows.flat()) {
      surface.context.globalAlpha = node === this.#cursor ? 1 : 0.55;
      if (node === this.#cursor || appearance.label(node) === appearance.selected)
        surface.outline(x, MARGIN + this.#depths[node] * ROW - top, Math.max(1, width - 1), ROW - 1);
    }
    surface.context.globalAlpha = 1;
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

  /** @param {MouseEvent} event */
  #nodeAt({ offsetX, offsetY }) {
    const row = this.#rows[Math.floor((offsetY + this.#surface.top - MARGIN) / ROW)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.node;
  }

  /** @param {number} node */
  #zoomTo(node) {
    this.#shell.go({
      ...this.#appearance?.selecting(node),
      zoom: this.#nameOf(node),
      frame: this.#nameOf(node),
    });
  }

  /** @param {number | undefined} node */
  #moveTo(node) {
    if (node === undefined || node < 0) return;
    const zoom = this.#isInZoom(node) ? this.#nameOf(this.#zoom) : null;
    this.#shell.go({ ...this.#appearance?.selecting(node), zoom, frame: this.#nameOf(node) }, "moving");
  }

  /** @param {number} step */
  #moveSideways(step) {
    const row = this.#rows[this.#depths[this.#cursor]] ?? [];
    this.#moveTo(row[row.findIndex((frame) => frame.node === this.#cursor) + step]?.node);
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
  }
}
