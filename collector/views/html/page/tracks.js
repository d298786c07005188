// The timeline's rows, and the lanes of items in them: finding an item, and saying what it is.

import { CPU, WALL } from "pmcb/data.js";
import { explainName } from "pmcb/glossary.js";
import { counted, formatCost, formatExact, formatMoment, formatTime } from "pmcb/units.js";

/** @import {Group, ProfileData, StoredLane, Timeline, TrackKind} from "pmcb/data.js" */
/** @import {Description, Fact} from "pmcb/dom.js" */
/** @import {Profile} from "pmcb/profile.js" */
/** @import {Search} from "pmcb/search.js" */

/**
 * @typedef {object} Row
 * @property {"heading" | "state" | "rate" | "values" | "points" | "spans"} style
 * @property {Group} group
 * @property {string} label
 * @property {Lane[]} lanes
 * @property {number} height
 * @property {number} y
 * @property {number} event Of a rate.
 *
 * @typedef {{row: Row, lane: Lane, index: number}} Item
 */

const SPAN_EXACT = 4;
const WAIT_STATES = [null, "runnable", "sleep", "disk", "stopped"];

export class Lane {
  /** @param {TrackKind} kind @param {StoredLane} stored */
  constructor(kind, stored) {
    this.kind = kind;
    this.stored = stored;
    this.size = stored.count.length;
    this.starts = new Float64Array(this.size);
    this.ends = new Float64Array(this.size);
    this.busy = new Float64Array(this.size);
    for (let index = 0, time = 0; index < this.size; index++) {
      const length = stored.length?.[index] ?? 0;
      this.starts[index] = time += stored.after?.[index] ?? 0;
      this.ends[index] = time += length;
      this.busy[index] = length - (stored.idle?.[index] ?? 0);
    }
  }

  /** The first item that ends at `time` or later; `size` if there is none. @param {number} time */
  firstFrom(time) {
    let [low, high] = [0, this.size];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.ends[middle] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** @param {number} index */
  path(index) {
    return this.stored.path?.[index] ?? -1;
  }

  /** @param {number} index */
  text(index) {
    return this.stored.text?.[index] ?? "";
  }

  /** True unless it is known to be one call, seen at both ends. @param {number} index */
  isEstimated(index) {
    return (
      (this.kind === "calls" || this.kind === "regions") && !((this.stored.flags?.[index] ?? 0) & SPAN_EXACT)
    );
  }
}

/** A heading and the rows under it, not yet placed. @param {ProfileData} data @param {Group} group */
export function rowsOf(data, group) {
  /** @param {TrackKind} kind */
  const lanesOf = (kind) =>
    (group.tracks.find((track) => track.kind === kind)?.lanes ?? []).map((stored) => new Lane(kind, stored));
  /** @type {Row[]} */
  const rows = [];
  /** @param {Row["style"]} style @param {string} label @param {number} height @param {Lane[]} lanes */
  const add = (style, label, height, lanes, event = -1) =>
    rows.push({ style, label, height, lanes, event, group, y: 0 });

  add("heading", group.name, 28, []);
  if (group.end > group.start)
    add("state", "scheduling", 18, [...lanesOf("blocked"), ...lanesOf("preempted"), ...lanesOf("gaps")]);
  const readings = lanesOf("readings");
  data.events.forEach((event, index) => {
    const hasAny = readings.some((lane) => lane.stored.costs[index]?.some(Boolean));
    if (index >= CPU && hasAny) add("rate", event.name, 32, readings, index);
  });
  for (const lane of lanesOf("values")) add("values", "value", 36, [lane]);
  for (const kind of /** @type {const} */ (["markers", "kernel"]))
    for (const lane of lanesOf(kind)) add("points", kind, 20, [lane]);
  for (const kind of /** @type {const} */ (["regions", "spans", "calls"]))
    lanesOf(kind).forEach((lane, depth) => add("spans", depth === 0 ? kind : "", 19, [lane]));
  return rows;
}

/** @param {Row} row @param {number} time @param {TrackKind[]} [kinds] @returns {(Item & {distance: number}) | null} */
export function nearestItem(row, time, kinds) {
  let nearest = null;
  for (const lane of row.lanes.filter(({ kind }) => kinds?.includes(kind) ?? true)) {
    const after = lane.firstFrom(time);
    for (const index of [after, after - 1]) {
      if (index < 0 || index >= lane.size) continue;
      const distance = Math.max(0, lane.starts[index] - time, time - lane.ends[index]);
      if (!nearest || distance < nearest.distance) nearest = { row, lane, index, distance };
    }
  }
  return nearest;
}

/** The next item of the row, in any of its lanes. @param {Item} item @param {1 | -1} step @returns {Item | null} */
export function neighbourOf({ row, lane: own, index: ownIndex }, step) {
  const time = own.starts[ownIndex];
  const candidates = row.lanes.flatMap((lane) => {
    let index = lane === own ? ownIndex + step : Math.min(lane.size - 1, lane.firstFrom(time));
    while (lane !== own && step * (lane.starts[index] - time) <= 0) index += step;
    return index >= 0 && index < lane.size ? [{ row, lane, index }] : [];
  });
  return candidates.sort((a, b) => step * (a.lane.starts[a.index] - b.lane.starts[b.index]))[0] ?? null;
}

/** @param {Profile} profile @param {Lane} lane @param {number} index */
export function nameOf(profile, lane, index) {
  if (lane.kind === "calls") return profile.base.functionOf(lane.path(index))?.name ?? "";
  if (lane.kind === "gaps") return lane.stored.flags?.[index] ? "records lost" : "recording off";
  if (lane.kind === "blocked" || lane.kind === "preempted") return lane.kind;
  return lane.kind === "readings" ? "between two readings" : lane.text(index);
}

/** What several items that were merged are called. @param {Lane} lane @param {number} index */
export function nameOfMerged({ kind, stored }, index) {
  const nouns = { blocked: "waits", preempted: "preemptions", kernel: "kernel events" };
  return `${formatExact(stored.count[index])} ${nouns[/** @type {keyof nouns} */ (kind)] ?? kind}`;
}

/** @param {Lane} lane @param {number} index @returns {Fact[]} */
function factsOfWait(lane, index) {
  const state = WAIT_STATES[lane.stored.flags?.[index] ?? 0];
  if (!state) return [];
  /** @type {Fact[]} */
  const facts = [
    ["state", state],
    ["queued", formatTime(lane.stored.value?.[index] ?? 0)],
  ];
  if (lane.text(index)) facts.push([lane.kind === "blocked" ? "woken by" : "in favour of", lane.text(index)]);
  return facts;
}

/** @param {Profile} profile @param {Item} item @returns {Description} */
export function describeItem(profile, { lane, index }) {
  const { kind, stored } = lane;
  const isMerged = stored.count[index] > 1;
  const length = lane.ends[index] - lane.starts[index];
  const name = nameOf(profile, lane, index);
  /** @type {Fact[]} */
  const facts = [["at", formatMoment(lane.starts[index], length ? length / 10 : 1000)]];
  const own = isMerged || kind === "readings" ? length : (stored.costs[WALL]?.[index] ?? length);
  if (length > 0) facts.push([isMerged ? "within" : "lasted", formatTime(own)]);
  if (formatTime(own) !== formatTime(length)) facts.push(["with pmcb's share", formatTime(length)]);
  if (isMerged && lane.busy[index] > 0 && lane.busy[index] < length)
    facts.push(["together", formatTime(lane.busy[index])]);
  if (isMerged && kind !== "readings") facts.push([lane.busy[index] ? "longest" : "first", name]);
  stored.costs.forEach((column, event) => {
    const unit = profile.data.events[event];
    if (column && event !== WALL) facts.push([unit.name, formatCost(unit, column[index])]);
  });
  if (kind === "values")
    facts.push([
      "value",
      (stored.value?.[index] ?? 0).toLocaleString("en-US", { maximumSignificantDigits: 15 }),
    ]);
  if (!isMerged && (kind === "blocked" || kind === "preempted")) facts.push(...factsOfWait(lane, index));
  const names = kind === "calls" || isMerged ? [] : profile.base.namesOf(lane.path(index));
  if (names.length > 0) facts.push(["in", names.slice(-4).reverse().join(" ← ")]);
  const estimate = lane.isEstimated(index) ? "Seen in samples, so it may stand for several calls." : null;
  return { title: isMerged ? nameOfMerged(lane, index) : name, facts, note: explainName(name) ?? estimate };
}

/** A call by its function; a wait by its waker; the rest by their text. @param {Profile} profile @param {Search} search @param {Lane} lane @param {number} index */
export function isMatch({ base }, search, lane, index) {
  const func = lane.kind === "calls" && base.functionOf(lane.path(index));
  return func ? search.among(base.stored.functions).has(func) : search.matches(lane.text(index));
}

/** In order of time. @param {Profile} profile @param {Search} search @param {Row[]} rows */
export function matchingItems(profile, search, rows) {
  /** @type {Item[]} */
  const items = [];
  for (const row of rows)
    for (const lane of row.lanes)
      for (let index = 0; index < lane.size; index++)
        if (isMatch(profile, search, lane, index)) items.push({ row, lane, index });
  return items.sort((a, b) => a.lane.starts[a.index] - b.lane.starts[b.index]);
}

/** What it leaves out, in a few words each. @param {Timeline} timeline @param {ProfileData} data */
export function omissionsOf(timeline, data) {
  const { totals } = data.sums;
  const waited = (totals.all[WALL] ?? 0) - (totals.all[CPU] ?? 0) - totals.blocked - totals.preempted;
  const tracks = timeline.groups.flatMap((group) => group.tracks);
  const resolution = tracks.find((track) => track.kind === "calls")?.resolution;
  const tooDeep = tracks.reduce((sum, track) => sum + track.tooDeep, 0);
  return [
    waited > 0.05 * (totals.all[WALL] ?? 0) && `running includes ${formatTime(waited)} of waits within pmcb`,
    data.recording.every > 1 && "calls are sampled",
    data.minDuration > 0 && `what lasted under ${formatTime(data.minDuration)} is left out`,
    resolution && `calls under ${formatTime(resolution)} are merged`,
    tooDeep > 0 && `${counted(tooDeep, "deep call")} left out`,
    timeline.threadsLeftOut > 0 && `${counted(timeline.threadsLeftOut, "less busy thread")} left out`,
    timeline.markersLeftOut > 0 && `${counted(timeline.markersLeftOut, "marker")} on further tracks left out`,
  ].filter(Boolean);
}
