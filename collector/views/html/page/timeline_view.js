// The timeline: which window of time is in view, and how the pointer and the keys move through it.

import { button, element, legendEntry, muted } from "pmcb/dom.js";
import { Surface } from "pmcb/surface.js";
import { AXIS, Drawing, GUTTER } from "pmcb/timeline_drawing.js";
import { describeItem, nearestItem, neighbourOf, omissionsOf, rowsOf } from "pmcb/tracks.js";
import { formatMoment, formatTime } from "pmcb/units.js";

/** @import {Group, Timeline, WorstCall} from "pmcb/data.js" */
/** @import {Profile} from "pmcb/profile.js" */
/** @import {Item, Row} from "pmcb/tracks.js" */

const SHORTEST_WINDOW = 50;
const ZOOM_STEP = 1.6;
const MOST_UNFOLDED = 8;

export class TimelineView {
  #profile;
  #threads;
  #allRows;
  /** @type {Row[]} Those not folded away. */
  #rows = [];
  /** @type {Set<Group>} */
  #folded;
  /** @type {Item | null} */
  #cursor = null;
  /** @type {{x: number, from: number, isRange: boolean, lastX: number, hasMoved: boolean} | null} */
  #drag = null;
  #from = 0;
  #to = 1;
  #end = SHORTEST_WINDOW;
  #window = muted("");
  #surface = new Surface(
    "Timeline",
    [
      ["W S", "zoom"],
      ["A D", "pan"],
      ["←↑↓→", "move"],
      ["Enter", "fit"],
      ["Esc", "reset"],
    ],
    () => this.#draw(),
  );

  /** @param {Profile} profile @param {Timeline} timeline */
  constructor(profile, timeline) {
    /** A marker's counter is read beside the threads, so it must not be below them all. @param {Group} group */
    const isCounter = (group) => Number(group.tracks[0]?.kind === "values");
    const groups = [...timeline.groups].sort((a, b) => isCounter(b) - isCounter(a));
    this.#threads = groups.filter((group) => group.thread >= 0);
    this.#profile = profile;
    this.#allRows = groups.flatMap((group) => rowsOf(profile.data, group));
    this.#folded = new Set(this.#threads.slice(MOST_UNFOLDED));
    for (const { group, lanes } of this.#allRows)
      this.#end = Math.max(this.#end, group.end, ...lanes.map((lane) => lane.ends.at(-1) ?? 0));

    this.#window.id = "window";
    const states = ["running", "blocked", "preempted"].map((state) => legendEntry(`var(--${state})`, state));
    const toolbar = element(
      "div",
      { class: "toolbar" },
      element("div", { class: "legend" }, ...states, omissionsOf(timeline, profile.data).join(" · ")),
      element(
        "div",
        { class: "end" },
        this.#window,
        button({ class: "icon", "aria-label": "Zoom out" }, () => this.#zoom(ZOOM_STEP ** 2), "−"),
        button({ class: "icon", "aria-label": "Zoom in" }, () => this.#zoom(ZOOM_STEP ** -2), "+"),
        button({}, () => this.#reset(), "Reset zoom"),
      ),
    );
    this.element = element("div", { class: "view" }, toolbar, this.#surface.scroller, this.#surface.footer);
    this.#placeRows();
    this.#reset();
    this.#listenToPointer();
    this.#listenToKeys();
  }

  refresh() {
    this.#surface.drawNow();
  }

  /** @param {WorstCall} call */
  reveal({ thread, start, end, path }) {
    const items = this.#allRows
      .filter((row) => row.group.thread === thread && row.style === "spans")
      .flatMap((row) => nearestItem(row, (start + end) / 2) ?? []);
    /** @param {Item} item */
    const misfit = ({ lane, index }) =>
      Math.abs(lane.starts[index] - start) +
      Math.abs(lane.ends[index] - end) +
      Number(lane.path(index) !== path);
    const [best] = items.sort((a, b) => misfit(a) - misfit(b));
    if (best) {
      this.#folded.delete(best.row.group);
      this.#placeRows();
      this.#setCursor(best);
    }
    this.#fit(start, end);
    this.#surface.scroller.focus();
  }

  /** A folded thread keeps its scheduling row, so that many can be compared. */
  #placeRows() {
    this.#rows = this.#allRows.filter(
      ({ group, style }) => !this.#folded.has(group) || style === "heading" || style === "state",
    );
    const height = this.#rows.reduce((y, row) => (row.y = y) + row.height, AXIS);
    this.#surface.setContentHeight(height + 12);
    if (this.#cursor && !this.#rows.includes(this.#cursor.row)) this.#cursor = null;
  }

  #draw() {
    const surface = this.#surface;
    const drawing = new Drawing(surface, this.#profile, this.#from, this.#to);
    const top = surface.top;
    drawing.grid();
    for (const row of this.#rows) {
      if (row.y + row.height < top || row.y > top + surface.height) continue;
      if (row.style === "heading") drawing.heading(row, row.y - top, this.#folded.has(row.group));
      else drawing.row(row, row.y - top);
    }
    if (this.#cursor) drawing.cursor(this.#cursor, this.#cursor.row.y - top);
    const first = this.#rows.find((row) => row.y + row.height > top + AXIS);
    drawing.axis(this.#end, first && first.style !== "heading" ? first.group.name : "");
    if (this.#drag?.isRange) {
      surface.context.globalAlpha = 0.2;
      surface.box(surface.theme.accent, this.#drag.x, 0, this.#drag.lastX - this.#drag.x, surface.height);
    }
    surface.setStatus(this.#cursor && describeItem(this.#profile, this.#cursor));
  }

  /** @param {number} from @param {number} length */
  #setWindow(from, length) {
    length = Math.max(SHORTEST_WINDOW, Math.min(this.#end, length));
    this.#from = Math.max(0, Math.min(this.#end - length, from));
    this.#to = this.#from + length;
    this.#window.textContent = `${formatTime(length)} from ${formatMoment(Math.round(this.#from), length / 10)}`;
    this.#surface.requestDraw();
  }

  /** To the threads' lives: a kernel trace may be much longer. */
  #reset() {
    const threads = this.#threads;
    const from = threads.length ? Math.min(...threads.map((group) => group.start)) : 0;
    const to = threads.length ? Math.max(...threads.map((group) => group.end)) : this.#end;
    this.#setWindow(from, to - from);
  }

  /** @param {number} start @param {number} end */
  #fit(start, end) {
    const length = end > start ? 1.2 * (end - start) : (this.#to - this.#from) / 10;
    this.#setWindow((start + end - length) / 2, length);
  }

  /** Around the cursor if it is in view. @param {number} factor @param {number} [around] */
  #zoom(factor, around) {
    const cursor = this.#cursor && middleOf(this.#cursor);
    around ??=
      cursor !== null && cursor > this.#from && cursor < this.#to ? cursor : (this.#from + this.#to) / 2;
    factor = Math.max(factor, SHORTEST_WINDOW / (this.#to - this.#from));
    this.#setWindow(around - (around - this.#from) * factor, (this.#to - this.#from) * factor);
  }

  /** @param {number} share Of the window. */
  #pan(share) {
    this.#setWindow(this.#from + share * (this.#to - this.#from), this.#to - this.#from);
  }

  /** @param {Item | null} item */
  #setCursor(item) {
    if (!item) return;
    const { row, lane, index } = (this.#cursor = item);
    const length = this.#to - this.#from;
    if (lane.ends[index] < this.#from || lane.starts[index] > this.#to)
      this.#setWindow(lane.starts[index] - length / 4, length);
    this.#surface.reveal(row.y - AXIS - 28, row.y + row.height + 12);
  }

  /** @param {Item | null} item */
  #select(item) {
    if (!item) return;
    this.#setCursor(item);
    const { lane, index } = item;
    const region =
      lane.kind === "regions" && this.#profile.data.regions.find(({ name }) => name === lane.text(index));
    this.#profile.select(region || this.#profile.functionOf(lane.path(index)));
  }

  /** @param {1 | -1} step */
  #moveVertically(step) {
    const cursor = this.#cursor;
    const time = Math.max(
      this.#from,
      Math.min(this.#to, cursor ? middleOf(cursor) : (this.#from + this.#to) / 2),
    );
    const rows = this.#allRows.filter((row) => row.lanes.some((lane) => lane.size > 0));
    const row = rows[cursor ? rows.indexOf(cursor.row) + step : 0];
    if (!row) return;
    if (this.#folded.delete(row.group)) this.#placeRows();
    this.#select(nearestItem(row, time));
  }

  /** @param {1 | -1} step */
  #moveSideways(step) {
    if (this.#cursor) this.#select(neighbourOf(this.#cursor, step));
    else this.#pan(step / 5);
  }

  #fitCursor() {
    if (this.#cursor)
      this.#fit(this.#cursor.lane.starts[this.#cursor.index], this.#cursor.lane.ends[this.#cursor.index]);
  }

  #listenToKeys() {
    const zoomIn = () => this.#zoom(1 / ZOOM_STEP);
    const zoomOut = () => this.#zoom(ZOOM_STEP);
    this.#surface.onKeys({
      ...{ w: zoomIn, "+": zoomIn, "=": zoomIn, s: zoomOut, "-": zoomOut },
      a: () => this.#pan(-0.2),
      d: () => this.#pan(0.2),
      ArrowUp: () => this.#moveVertically(-1),
      ArrowDown: () => this.#moveVertically(1),
      ArrowLeft: () => this.#moveSideways(-1),
      ArrowRight: () => this.#moveSideways(1),
      Enter: () => this.#fitCursor(),
      Escape: () => this.#reset(),
    });
  }

  get #timePerPixel() {
    return (this.#to - this.#from) / (this.#surface.width - GUTTER);
  }

  /** @param {number} x */
  #timeAt(x) {
    return this.#from + Math.max(0, x - GUTTER) * this.#timePerPixel;
  }

  /** @param {MouseEvent} event */
  #rowAt({ offsetY }) {
    const y = offsetY + this.#surface.top;
    return offsetY < AXIS ? undefined : this.#rows.find((row) => y >= row.y && y < row.y + row.height);
  }

  /** @param {MouseEvent} event */
  #itemAt(event) {
    const REACH = 4;
    const row = event.offsetX >= GUTTER && this.#rowAt(event);
    const item = row ? nearestItem(row, this.#timeAt(event.offsetX)) : null;
    return row && item && (row.style === "values" || item.distance < REACH * this.#timePerPixel)
      ? item
      : null;
  }

  /** @param {PointerEvent} event */
  #onPointerMove(event) {
    const surface = this.#surface;
    const drag = this.#drag;
    if (drag) {
      drag.lastX = event.offsetX;
      drag.hasMoved ||= Math.abs(drag.lastX - drag.x) > 3;
      const shift = drag.hasMoved && !drag.isRange ? (drag.x - drag.lastX) * this.#timePerPixel : 0;
      this.#setWindow(drag.from + shift, this.#to - this.#from);
    }
    const item = drag ? null : this.#itemAt(event);
    const isClickable = item || this.#rowAt(event)?.style === "heading";
    surface.canvas.style.cursor = event.offsetY < AXIS ? "col-resize" : isClickable ? "pointer" : "grab";
    surface.showTooltip(item && describeItem(this.#profile, item), event);
  }

  /** @param {PointerEvent} event */
  #onPointerUp(event) {
    const drag = this.#drag;
    const row = this.#rowAt(event);
    this.#drag = null;
    if (drag?.hasMoved && drag.isRange) {
      const [from, to] = [this.#timeAt(drag.x), this.#timeAt(drag.lastX)].sort((a, b) => a - b);
      this.#setWindow(from, to - from);
    } else if (drag && !drag.hasMoved && row?.style === "heading") {
      if (!this.#folded.delete(row.group)) this.#folded.add(row.group);
      this.#placeRows();
    } else if (drag && !drag.hasMoved) {
      this.#select(this.#itemAt(event));
    }
    this.#surface.requestDraw();
  }

  /** A pinch arrives as a turn of the wheel with Ctrl. @param {WheelEvent} event */
  #onWheel(event) {
    const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
    if (event.ctrlKey || event.metaKey || event.offsetY < AXIS)
      this.#zoom(Math.exp(Math.max(-50, Math.min(50, event.deltaY)) / 120), this.#timeAt(event.offsetX));
    else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY))
      this.#pan(sideways / this.#surface.width);
    else return;
    event.preventDefault();
  }

  #listenToPointer() {
    const { canvas } = this.#surface;
    canvas.addEventListener(
      "pointerdown",
      ({ button: pressed, pointerId, offsetX: x, offsetY, shiftKey }) => {
        if (pressed !== 0) return;
        canvas.setPointerCapture(pointerId);
        this.#drag = { x, lastX: x, from: this.#from, isRange: shiftKey || offsetY < AXIS, hasMoved: false };
      },
    );
    canvas.addEventListener("pointermove", (event) => this.#onPointerMove(event));
    canvas.addEventListener("pointerup", (event) => this.#onPointerUp(event));
    canvas.addEventListener("pointercancel", () => (this.#drag = null));
    canvas.addEventListener("dblclick", (event) => this.#itemAt(event) && this.#fitCursor());
    canvas.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
  }
}

/** @param {Item} item */
function middleOf({ lane, index }) {
  return (lane.starts[index] + lane.ends[index]) / 2;
}
