// A scrolling canvas with a tooltip and a status line. Only the part in view is drawn, as a deep tree can
// be taller than the tallest canvas that a browser allows.

import { readTheme } from "pmcb/colours.js";
import { byId, element, factList, fill, remark } from "pmcb/dom.js";

/** @import {Description} from "pmcb/dom.js" */

export class Surface {
  canvas = element("canvas");
  context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
  theme = readTheme();
  width = 0;
  height = 0;
  #content = element("div", {}, this.canvas);
  #status = element("span", { class: "status clip", role: "status" });
  #isRequested = false;
  #draw;

  /**
   * @param {string} label
   * @param {[string, string][]} keys And what they do.
   * @param {() => void} draw
   */
  constructor(label, keys, draw) {
    this.#draw = draw;
    const attributes = { class: "scroller surface", tabindex: "0", role: "application", "aria-label": label };
    this.scroller = element("div", attributes, this.#content);
    const hints = keys.flatMap(([key, action]) => [element("kbd", {}, key), action]);
    this.footer = element("footer", {}, this.#status, element("span", { class: "keys" }, ...hints));
    this.scroller.addEventListener("scroll", () => this.requestDraw());
    this.canvas.addEventListener("pointerleave", () => this.showTooltip(null));
    new ResizeObserver(() => this.requestDraw()).observe(this.scroller);
  }

  get top() {
    return this.scroller.scrollTop;
  }

  /** @param {number} height */
  setContentHeight(height) {
    this.#content.style.height = `max(100%, ${Math.ceil(height)}px)`;
  }

  /** Scrolls no more than it takes to show from `top` to `bottom`. @param {number} top @param {number} bottom */
  reveal(top, bottom) {
    this.scroller.scrollTop = Math.min(top, Math.max(this.top, bottom - this.scroller.clientHeight));
  }

  requestDraw() {
    if (this.#isRequested) return;
    this.#isRequested = true;
    requestAnimationFrame(() => {
      this.#isRequested = false;
      this.drawNow();
    });
  }

  drawNow() {
    if (this.scroller.clientWidth === 0) return;
    this.width = this.scroller.clientWidth;
    this.height = this.scroller.clientHeight;
    this.theme = readTheme();
    this.canvas.style.width = `${this.width}px`;
    this.canvas.style.height = `${this.height}px`;
    this.canvas.width = Math.round(this.width * devicePixelRatio);
    this.canvas.height = Math.round(this.height * devicePixelRatio);
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.textBaseline = "middle";
    this.context.letterSpacing = "0.01px"; // turns ligatures off, which would change 0x1 and ->
    this.setFont(11.5);
    this.#draw();
  }

  /** @param {number} size */
  setFont(size, weight = 400) {
    this.context.font = `${weight} ${size}px ${this.theme.font}`;
  }

  /** @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
  box(colour, x, y, width, height, radius = 0) {
    this.context.fillStyle = colour;
    if (radius === 0 || width < 3 * radius) return this.context.fillRect(x, y, width, height);
    this.context.beginPath();
    this.context.roundRect(x, y, width, height, radius);
    this.context.fill();
  }

  /** @param {number} x @param {number} y @param {number} width @param {number} height */
  outline(x, y, width, height) {
    this.context.strokeStyle = this.theme.text;
    this.context.lineWidth = 1.5;
    this.context.beginPath();
    this.context.roundRect(x, y, width, height, 3);
    this.context.stroke();
  }

  /**
   * Writes as much as fits in `room`, and returns the width used.
   * @param {string} colour @param {string} text @param {number} x @param {number} y @param {number} room
   */
  text(colour, text, x, y, room) {
    const FEWEST_LETTERS = 3;
    if (room < 20) return 0;
    let width = this.context.measureText(text).width;
    for (let length = text.length; width > room;) {
      length = Math.min(length - 1, Math.floor((length * room) / width));
      if (length < FEWEST_LETTERS) return 0;
      text = `${text.slice(0, length)}…`;
      width = this.context.measureText(text).width;
    }
    this.context.fillStyle = colour;
    this.context.fillText(text, x, y + 0.5);
    return width;
  }

  /** @param {Description | null} description */
  setStatus(description) {
    const facts = description?.facts.map(([name, value]) => `${name} ${value}`) ?? [];
    const text = description
      ? [description.title, ...facts, description.note].filter(Boolean).join(" · ")
      : "";
    if (this.#status.textContent !== text) this.#status.textContent = this.#status.title = text;
  }

  /** @param {Description | null} description @param {{clientX: number, clientY: number}} at */
  showTooltip(description, at = { clientX: 0, clientY: 0 }) {
    const tooltip = byId("tooltip");
    tooltip.hidden = !description;
    if (!description) return;
    const { title, facts, note } = description;
    fill(tooltip, [element("strong", {}, title), factList(facts), note ? remark(note) : null]);
    tooltip.style.left = tooltip.style.top = "0";
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    const fitsBelow = at.clientY + 18 + height < innerHeight;
    tooltip.style.left = `${Math.max(0, Math.min(at.clientX + 14, innerWidth - width - 8))}px`;
    tooltip.style.top = `${Math.max(0, fitsBelow ? at.clientY + 18 : at.clientY - height - 10)}px`;
  }
}
