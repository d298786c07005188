// What dragging, clicking and the wheel do on the timeline.

import { AXIS } from "pmcb/timeline_drawing.js";

/** @import {Surface} from "pmcb/surface.js" */

/**
 * Places are in pixels from the canvas's left.
 * @typedef {object} Target
 * @property {(event: PointerEvent | null) => void} hover Null while dragging.
 * @property {(event: PointerEvent) => void} click
 * @property {(event: MouseEvent) => void} doubleClick
 * @property {(left: number, right: number) => void} choose
 * @property {(left: number, right: number) => void} zoomTo
 * @property {(factor: number, around: number) => void} zoom
 * @property {(pixels: number) => void} pan
 */

export class TimelinePointer {
  /** @type {{action: "choose" | "zoomTo" | "pan", x: number, lastX: number, hasMoved: boolean} | null} */
  #drag = null;
  #surface;
  #target;

  /** @param {Surface} surface @param {Target} target */
  constructor(surface, target) {
    this.#surface = surface;
    this.#target = target;
    const { canvas } = surface;
    canvas.addEventListener("pointerdown", (event) => this.#onDown(event));
    canvas.addEventListener("pointermove", (event) => this.#onMove(event));
    canvas.addEventListener("pointerup", (event) => this.#onUp(event));
    canvas.addEventListener("pointercancel", () => (this.#drag = null));
    canvas.addEventListener("dblclick", target.doubleClick);
    canvas.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
  }

  /** The left and right of the range that is being dragged out, or null. */
  get band() {
    const drag = this.#drag;
    return drag?.hasMoved && drag.action !== "pan" ? [drag.x, drag.lastX].sort((a, b) => a - b) : null;
  }

  /** @param {PointerEvent} event */
  #onDown({ button, pointerId, pointerType, offsetX: x, offsetY, shiftKey }) {
    if (button > 1) return;
    this.#surface.canvas.setPointerCapture(pointerId);
    const action = shiftKey || button === 1 || pointerType === "touch" ? "pan" : "choose";
    this.#drag = { action: offsetY < AXIS ? "zoomTo" : action, x, lastX: x, hasMoved: false };
  }

  /** @param {PointerEvent} event */
  #onMove(event) {
    const drag = this.#drag;
    this.#target.hover(drag ? null : event);
    if (!drag) return;
    drag.hasMoved ||= Math.abs(event.offsetX - drag.x) > 3;
    if (!drag.hasMoved) return;
    if (drag.action === "pan") this.#target.pan(drag.lastX - event.offsetX);
    drag.lastX = event.offsetX;
    this.#surface.requestDraw();
  }

  /** @param {PointerEvent} event */
  #onUp(event) {
    const [drag, band] = [this.#drag, this.band];
    this.#drag = null;
    if (drag && !drag.hasMoved) this.#target.click(event);
    else if (band && drag && drag.action !== "pan") this.#target[drag.action](band[0], band[1]);
    this.#surface.requestDraw();
  }

  /** A pinch arrives as a turn of the wheel with Ctrl. @param {WheelEvent} event */
  #onWheel(event) {
    const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
    if (event.ctrlKey || event.metaKey || event.offsetY < AXIS)
      this.#target.zoom(Math.exp(Math.max(-50, Math.min(50, event.deltaY)) / 120), event.offsetX);
    else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY)) this.#target.pan(sideways);
    else return;
    event.preventDefault();
  }
}
