// The timeline: which stretch of time is in view, and how the cursor moves through it.

import { parseRange, rangeText } from "pmcb/address.js";
import { button, element, legendEntry, muted } from "pmcb/dom.js";
import { selecting } from "pmcb/profile.js";
import { stepAround } from "pmcb/search.js";
import { Surface } from "pmcb/surface.js";
import { AXIS, Drawing, GUTTER } from "pmcb/timeline_drawing.js";
import { TimelinePointer } from "pmcb/timeline_pointer.js";
import { describeItem, matchingItems, nearestItem, neighbourOf, omissionsOf, rowsOf } from "pmcb/tracks.js";
import { formatMoment, formatTime } from "pmcb/units.js";

/** @import {Changes} from "pmcb/address.js" */
/** @import {Group, PathRef, Timeline, TrackKind} from "pmcb/data.js" */
/** @import {Profile} from "pmcb/profile.js" */
/** @import {Search} from "pmcb/search.js" */
/** @import {Keys, Matches} from "pmcb/shell.js" */
/** @import {Item, Row} from "pmcb/tracks.js" */

/**
 * @typedef {{thread: number, task?: string | null, kinds: TrackKind[], start: number, end: number, path?: PathRef}} Sought
 * @typedef {(sought: Sought) => void} Reveal Goes to it on the timeline.
 */

const SHORTEST_WINDOW = 50;
const ZOOM_STEP = 1.6;
const MOST_UNFOLDED = 8;

export class TimelineView {
  #profile;
  #shell;
  #groups;
  #threads;
  #allRows;
  /** @type {Row[]} Those not folded away. */
  #rows = [];
  /** @type {Set<Group>} */
  #folded = new Set();
  /** @type {Item | null} */
  #cursor = null;
  #scrolledTo = "";
  /** @type {{search: Search | null, items: Item[]}} */
  #found = { search: null, items: [] };
  #from = 0;
  #to = 1;
  #end = SHORTEST_WINDOW;
  #window = muted("");
  #surface = new Surface(
    "Timeline",
    [
      ["drag", "choose time"],
      ["W S", "zoom"],
      ["A D", "pan"],
      ["←↑↓→", "move"],
      ["Enter", "fit"],
      ["Esc", "reset"],
    ],
    () => this.#draw(),
  );
  #pointer = new TimelinePointer(this.#surface, {
    hover: (event) => this.#hover(event),
    click: (event) => this.#click(event),
    doubleClick: (event) => this.#itemAt(event) && this.#fitCursor(),
    choose: (left, right) => this.#choose(this.#timeAt(left), this.#timeAt(right)),
    zoomTo: (left, right) =>
      this.#shell.go(this.#showing(this.#timeAt(left), (right - left) * this.#timePerPixel)),
    zoom: (factor, around) => this.#zoom(factor, this.#timeAt(around)),
    pan: (pixels) => this.#pan(pixels / (this.#surface.width - GUTTER)),
  });

  /** @type {Keys} */
  keys = {
    ...Object.fromEntries([..."w+="].map((key) => [key, () => this.#zoom(1 / ZOOM_STEP)])),
    ...Object.fromEntries([..."s-"].map((key) => [key, () => this.#zoom(ZOOM_STEP)])),
    a: () => this.#pan(-0.2),
    d: () => this.#pan(0.2),
    c: () => this.#choose(this.#from, this.#to),
    ArrowUp: () => this.#moveVertically(-1),
    ArrowDown: () => this.#moveVertically(1),
    ArrowLeft: () => this.#moveSideways(-1),
    ArrowRight: () => this.#moveSideways(1),
    Enter: () => this.#fitCursor(),
    Escape: () => this.#shell.go({ shown: null, time: null }),
  };

  /** @param {Profile} profile @param {Timeline} timeline */
  constructor(profile, timeline) {
    /** A marker's counter is read beside the threads, so it must not be below them all. @param {Group} group */
    const isCounter = (group) => Number(group.tracks[0]?.kind === "values");
    this.#groups = [...timeline.groups].sort((a, b) => isCounter(b) - isCounter(a));
    this.#threads = this.#groups.filter((group) => group.thread >= 0);
    this.#profile = profile;
    this.#shell = profile.shell;
    this.#allRows = this.#groups.flatMap((group) => rowsOf(profile.data, group));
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
        button({}, () => this.#shell.go({ shown: null }), "Reset zoom"),
      ),
    );
    this.element = element("div", { class: "view" }, toolbar, this.#surface.scroller, this.#surface.footer);
  }

  refresh() {
    const [from, to] = parseRange(this.#shell.get("shown")) ?? this.#lives();
    this.#setWindow(from, to - from);
    const length = this.#to - this.#from;
    this.#window.textContent = `${formatTime(length)} from ${formatMoment(Math.round(this.#from), length / 10)}`;
    const item = this.#shell.get("item");
    const [rowNumber, laneNumber, index] = item.split(".").map(Number);
    const row = this.#allRows[rowNumber];
    const lane = row?.lanes[laneNumber];
    this.#cursor = lane && lane.starts[index] !== undefined ? { row, lane, index } : null;
    this.#placeRows();
    if (this.#cursor && item !== this.#scrolledTo)
      this.#surface.reveal(row.y - AXIS - 28, row.y + row.height + 12);
    this.#scrolledTo = item;
    this.#surface.requestDraw();
  }

  /** In order of time. @returns {Matches} */
  matches() {
    const { search } = this.#shell;
    if (search && search !== this.#found.search)
      this.#found = { search, items: matchingItems(this.#profile, search, this.#allRows) };
    const { items } = this.#found;
    const position = items.findIndex(
      ({ lane, index }) => lane === this.#cursor?.lane && index === this.#cursor.index,
    );
    const count = items.length;
    return { count, position, step: (by) => this.#select(items[stepAround(position, by, count)], "moving") };
  }

  /** @param {Sought} sought */
  async reveal({ thread, task, kinds, start, end, path }) {
    const items = this.#allRows
      .filter(({ group }) => (task ? group.name === task : group.thread === thread))
      .flatMap((row) => nearestItem(row, (start + end) / 2, kinds) ?? []);
    /** @param {Item} item */
    const misfit = ({ lane, index }) =>
      Math.abs(lane.starts[index] - start) +
      Math.abs(lane.ends[index] - end) +
      Number(lane.path(index) !== path);
    const [best] = items.sort((a, b) => misfit(a) - misfit(b));
    await this.#shell.go({
      view: "timeline",
      item: best ? this.#keyOf(best) : null,
      ...this.#fitting(start, end),
    });
    this.#surface.scroller.focus();
  }

  /** Of the threads: a kernel trace may be much longer. */
  #lives() {
    if (this.#threads.length === 0) return [0, this.#end];
    const [starts, ends] = [this.#threads.map(({ start }) => start), this.#threads.map(({ end }) => end)];
    return [Math.min(...starts), Math.max(...ends)];
  }

  /** @param {Item} item */
  #keyOf({ row, lane, index }) {
    return [this.#allRows.indexOf(row), row.lanes.indexOf(lane), index].join(".");
  }

  /** The groups whose headings were clicked, by their numbers. */
  #toggled() {
    return new Set(this.#shell.get("fold").split(".").filter(Boolean).map(Number));
  }

  /** A folded thread keeps its scheduling row, so that many can be compared. */
  #placeRows() {
    const toggled = this.#toggled();
    const startFolded = new Set(this.#threads.slice(MOST_UNFOLDED));
    this.#folded = new Set(
      this.#groups.filter((group, index) => startFolded.has(group) !== toggled.has(index)),
    );
    if (this.#cursor) this.#folded.delete(this.#cursor.row.group);
    this.#rows = this.#allRows.filter(
      ({ group, style }) => !this.#folded.has(group) || style === "heading" || style === "state",
    );
    this.#surface.setContentHeight(this.#rows.reduce((y, row) => (row.y = y) + row.height, AXIS) + 12);
  }

  /** @param {Group} group */
  #fold(group) {
    const toggled = this.#toggled();
    const index = this.#groups.indexOf(group);
    const startsFolded = this.#threads.indexOf(group) >= MOST_UNFOLDED;
    if (startsFolded === this.#folded.has(group)) toggled.add(index);
    else toggled.delete(index);
    this.#shell.go({
      fold: [...toggled].join("."),
      ...(this.#cursor?.row.group === group && { item: null }),
    });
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
    const chosen = this.#pointer.band?.map((x) => this.#timeAt(x)) ?? this.#profile.sums.range;
    if (chosen) drawing.chosenTime(chosen[0], chosen[1]);
    surface.setStatus(this.#cursor && describeItem(this.#profile, this.#cursor));
  }

  /** @param {number} from @param {number} length */
  #setWindow(from, length) {
    length = Math.max(SHORTEST_WINDOW, Math.min(this.#end, length));
    this.#from = Math.max(0, Math.min(this.#end - length, from));
    this.#to = this.#from + length;
  }

  /** @param {number} from @param {number} length @returns {Changes} */
  #showing(from, length) {
    this.#setWindow(from, length);
    return { shown: rangeText(this.#from, this.#to) };
  }

  /** @param {number} start @param {number} end */
  #fitting(start, end) {
    const length = end > start ? 1.2 * (end - start) : (this.#to - this.#from) / 10;
    return this.#showing((start + end - length) / 2, length);
  }

  #fitCursor() {
    const cursor = this.#cursor;
    if (cursor)
      this.#shell.go(this.#fitting(cursor.lane.starts[cursor.index], cursor.lane.ends[cursor.index]));
  }

  /** Around the cursor if it is in view. @param {number} factor @param {number} [around] */
  #zoom(factor, around) {
    const cursor = this.#cursor && middleOf(this.#cursor);
    const length = this.#to - this.#from;
    around ??= cursor !== null && cursor > this.#from && cursor < this.#to ? cursor : this.#from + length / 2;
    factor = Math.max(factor, SHORTEST_WINDOW / length);
    this.#shell.go(this.#showing(around - (around - this.#from) * factor, length * factor), "looking");
  }

  /** @param {number} share Of the window. */
  #pan(share) {
    const length = this.#to - this.#from;
    this.#shell.go(this.#showing(this.#from + share * length, length), "looking");
  }

  /** Without threads there are no costs to choose among. @param {number} from @param {number} to */
  #choose(from, to) {
    if (this.#threads.length > 0) this.#profile.scope.chooseTime(from, to);
    else this.#shell.go(this.#showing(from, to - from));
  }

  /** @param {Item | null} item @param {string} [gesture] */
  #select(item, gesture) {
    if (!item) return;
    const { lane, index } = item;
    const { base } = this.#profile;
    const length = this.#to - this.#from;
    const isInView = lane.ends[index] >= this.#from && lane.starts[index] <= this.#to;
    const region =
      lane.kind === "regions" && base.stored.regions.find(({ name }) => name === lane.text(index));
    const changes = {
      ...selecting(region || base.functionOf(lane.path(index))),
      ...(!isInView && this.#showing(lane.starts[index] - length / 4, length)),
      item: this.#keyOf(item),
    };
    this.#shell.go(changes, gesture);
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
    if (row) this.#select(nearestItem(row, time), "moving");
  }

  /** @param {1 | -1} step */
  #moveSideways(step) {
    if (this.#cursor) this.#select(neighbourOf(this.#cursor, step), "moving");
    else this.#pan(step / 5);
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

  /** @param {PointerEvent | null} event */
  #hover(event) {
    const surface = this.#surface;
    if (!event) return surface.showTooltip(null);
    const item = this.#itemAt(event);
    const isClickable = item || this.#rowAt(event)?.style === "heading";
    surface.canvas.style.cursor = event.offsetY < AXIS ? "zoom-in" : isClickable ? "pointer" : "col-resize";
    surface.showTooltip(item && describeItem(this.#profile, item), event);
  }

  /** @param {PointerEvent} event */
  #click(event) {
    const row = this.#rowAt(event);
    if (row?.style === "heading") this.#fold(row.group);
    else this.#select(this.#itemAt(event));
  }
}

/** @param {Item} item */
function middleOf({ lane, index }) {
  return (lane.starts[index] + lane.ends[index]) / 2;
}
