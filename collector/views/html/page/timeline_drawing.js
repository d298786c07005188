// Draws the timeline's axis and rows for one window of time.

import { namedColour, REGION_HUE } from "pmcb/colours.js";
import { CPU, WALL } from "pmcb/data.js";
import { isMatch, nameOf, nameOfMerged } from "pmcb/tracks.js";
import { formatCost, formatCount, formatMoment } from "pmcb/units.js";

/** @import {Profile} from "pmcb/profile.js" */
/** @import {Surface} from "pmcb/surface.js" */
/** @import {Item, Lane, Row} from "pmcb/tracks.js" */

export const GUTTER = 112;
export const AXIS = 28;

export class Drawing {
  #surface;
  #profile;
  #from;
  #to;
  #pixels;
  #search;
  #event;

  /** @param {Surface} surface @param {Profile} profile @param {number} from @param {number} to */
  constructor(surface, profile, from, to) {
    this.#surface = surface;
    this.#profile = profile;
    this.#from = from;
    this.#to = to;
    this.#pixels = Math.max(1, surface.width - GUTTER);
    this.#search = profile.shell.search;
    this.#event = profile.eventIndex;
  }

  /** From the left of the plot, and kept within it. @param {number} time */
  #column(time) {
    return Math.max(0, Math.min(1, (time - this.#from) / (this.#to - this.#from))) * this.#pixels;
  }

  /** @param {Lane} lane @param {(index: number, left: number, right: number) => void} visit */
  #eachInView(lane, visit) {
    for (let index = lane.firstFrom(this.#from); index < lane.size && lane.starts[index] <= this.#to; index++)
      visit(index, this.#column(lane.starts[index]), this.#column(lane.ends[index]));
  }

  /** For each pixel, how much there is in a ns, if each item's amount is even. @param {Lane} lane @param {ArrayLike<number>} amounts */
  #rates(lane, amounts) {
    const rates = new Float64Array(this.#pixels + 1);
    this.#eachInView(lane, (index, left, right) => {
      const rate = amounts[index] / (lane.ends[index] - lane.starts[index] || Infinity);
      for (let pixel = Math.floor(left); pixel < right; pixel++)
        rates[pixel] += rate * (Math.min(right, pixel + 1) - Math.max(left, pixel));
    });
    return rates;
  }

  #ticks() {
    const least = Math.max(1, ((this.#to - this.#from) * 110) / this.#pixels);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
    const first = Math.ceil(this.#from / step);
    return Array.from({ length: Math.floor(this.#to / step) - first + 1 }, (_, index) => ({
      x: GUTTER + Math.floor(this.#column((first + index) * step)),
      label: formatMoment((first + index) * step, step),
    }));
  }

  grid() {
    for (const { x } of this.#ticks())
      this.#surface.box(this.#surface.theme.raised, x, 0, 1, this.#surface.height);
  }

  /**
   * With a bar that shows which part of the whole is in view.
   * @param {number} end
   * @param {string} groupName For rows whose heading has been scrolled away.
   */
  axis(end, groupName) {
    const surface = this.#surface;
    const { theme } = surface;
    surface.box(theme.panel, 0, 0, surface.width, AXIS);
    surface.box(theme.line, 0, AXIS - 1, surface.width, 1);
    surface.text(theme.text, groupName, 12, AXIS - 12, GUTTER - 18);
    for (const { x, label } of this.#ticks()) {
      surface.box(theme.line, x, AXIS - 20, 1, 20);
      surface.text(theme.muted, label, x + 5, AXIS - 12, x + 70 < surface.width ? 105 : 0);
    }
    const share = (this.#to - this.#from) / end;
    if (share < 0.9)
      surface.box(
        theme.accent,
        GUTTER + (this.#from / end) * this.#pixels,
        0,
        Math.max(4, share * this.#pixels),
        3,
      );
  }

  /** @param {Row} row @param {number} y @param {boolean} isFolded */
  heading({ group, height }, y, isFolded) {
    const surface = this.#surface;
    const { theme } = surface;
    const middle = y + height / 2;
    surface.box(theme.raised, 0, y + 3, surface.width, height - 6);
    surface.text(theme.muted, isFolded ? "▸" : "▾", 11, middle, 20);
    surface.setFont(12, 600);
    const used = surface.text(theme.text, group.name, 24, middle, surface.width / 2);
    surface.setFont(11.5);
    const ids = [
      group.host,
      group.pid && `pid ${group.pid}`,
      group.tid && group.tid !== group.pid && `tid ${group.tid}`,
    ];
    surface.text(theme.muted, ids.filter(Boolean).join(" · "), 34 + used, middle, surface.width / 3);
  }

  /** @param {Row} row @param {number} y */
  row(row, y) {
    const surface = this.#surface;
    const hasScale = row.style === "rate" || row.style === "values";
    const colour = row.event === this.#event ? surface.theme.accent : surface.theme.muted;
    surface.text(colour, row.label, 12, y + (hasScale ? 10 : row.height / 2), GUTTER - 18);
    if (row.style === "state") this.#state(row, y);
    else if (row.style === "rate") this.#rate(row, y);
    else if (row.style === "values") this.#values(row, y);
    else if (row.style === "points") this.#points(row, y);
    else this.#spans(row, y);
    surface.context.globalAlpha = 1;
  }

  /** @param {Item} item @param {number} y */
  cursor({ row, lane, index }, y) {
    if (lane.ends[index] < this.#from || lane.starts[index] > this.#to) return;
    const [left, right] = [this.#column(lane.starts[index]), this.#column(lane.ends[index])];
    const margin = Math.max(0, 3 - (right - left) / 2);
    this.#surface.outline(GUTTER + left - margin, y, right - left + 2 * margin, row.height - 1);
  }

  /** Dims what lies outside it. @param {number} from @param {number} to */
  chosenTime(from, to) {
    const surface = this.#surface;
    const [left, right] = [GUTTER + this.#column(from), GUTTER + this.#column(to)];
    surface.context.globalAlpha = 0.6;
    surface.box(surface.theme.panel, GUTTER, AXIS, left - GUTTER, surface.height);
    surface.box(surface.theme.panel, right, AXIS, surface.width - right, surface.height);
    surface.context.globalAlpha = 1;
    surface.box(surface.theme.accent, left, AXIS - 3, right - left, 3);
    for (const x of [left, right])
      if (x > GUTTER) surface.box(surface.theme.accent, x, AXIS, 1, surface.height);
  }

  /** Each pixel is split between the states by their shares of its time. @param {Row} row @param {number} y */
  #state({ group, lanes, height }, y) {
    const surface = this.#surface;
    const { theme } = surface;
    const [left, right] = [this.#column(group.start), this.#column(group.end)];
    const [top, full] = [y + 2, height - 5];
    surface.box(theme.running, GUTTER + left, top, right - left, full);
    const taken = new Float64Array(this.#pixels + 1);
    for (const lane of lanes) {
      const colour =
        lane.kind === "blocked" ? theme.blocked : lane.kind === "preempted" ? theme.preempted : theme.line;
      this.#rates(lane, lane.busy).forEach((share, pixel) => {
        share = Math.min(share, 1 - taken[pixel]);
        if (share > 0) surface.box(colour, GUTTER + pixel, top + taken[pixel] * full, 1, share * full);
        taken[pixel] += share;
      });
    }
  }

  /** @param {ArrayLike<number>} shares For each pixel. @param {string} scale @param {number} y @param {number} height */
  #plot(shares, scale, y, height, colour = this.#surface.theme.counter) {
    const surface = this.#surface;
    const full = height - 5;
    surface.box(surface.theme.line, GUTTER, y + height - 2, this.#pixels, 1);
    surface.context.globalAlpha = 0.75;
    surface.setFont(10);
    surface.text(surface.theme.muted, scale, 12, y + 23, GUTTER - 14);
    surface.setFont(11.5);
    for (let pixel = 0; pixel < this.#pixels; pixel++) {
      const size = Math.max(1, Math.min(1, shares[pixel]) * full);
      if (shares[pixel] > 0) surface.box(colour, GUTTER + pixel, y + height - 2 - size, 1, size);
    }
  }

  /** @param {Row} row @param {number} y */
  #rate({ lanes: [lane], event, height }, y) {
    const rates = this.#rates(lane, lane.stored.costs[event] ?? []);
    const peak = event === CPU ? 1 : Math.max(...rates);
    const scale =
      event === CPU ? "0 to 100%" : `0 to ${formatCost(this.#profile.data.events[event], peak * 1e9)}/s`;
    this.#plot(
      rates.map((rate) => rate / peak),
      peak > 0 ? scale : "none in view",
      y,
      height,
      event === this.#event ? this.#surface.theme.accent : undefined,
    );
  }

  /** A value holds until the next one. @param {Row} row @param {number} y */
  #values({ lanes: [lane], height }, y) {
    const values = lane.stored.value ?? [];
    const low = values.reduce((least, value) => Math.min(least, value), 0);
    const high = values.reduce((most, value) => Math.max(most, value), 0);
    const shares = new Float64Array(this.#pixels + 1);
    for (let index = Math.max(0, lane.firstFrom(this.#from) - 1); lane.starts[index] <= this.#to; index++) {
      const end = Math.ceil(this.#column(lane.starts[index + 1] ?? this.#to));
      for (let pixel = Math.floor(this.#column(lane.starts[index])); pixel < end; pixel++)
        shares[pixel] = Math.max(shares[pixel], ((values[index] ?? 0) - low) / (high - low || 1));
    }
    this.#plot(shares, `${formatCount(low)} to ${formatCount(high)}`, y, height, this.#surface.theme.marker);
  }

  /** @param {Lane} lane @param {number} index */
  #isFaint(lane, index) {
    return this.#search !== null && !isMatch(this.#profile, this.#search, lane, index);
  }

  /**
   * From 0 to 1: how densely an item holds the chosen event, beside its thread as a whole.
   * @param {Row} row @param {number} index
   */
  #strength({ group, lanes: [lane] }, index) {
    const costs = lane.stored.costs[this.#event];
    if (this.#event === WALL || !costs || this.#search) return 1;
    const all = this.#profile.data.threads[group.thread]?.all ?? [];
    const usual = this.#event === CPU ? 1 : (all[this.#event] ?? 0) / (all[WALL] || 1);
    return 0.3 + 0.7 * Math.min(1, costs[index] / (usual * lane.busy[index]) || 0);
  }

  /** @param {Row} row @param {number} y */
  #points({ lanes: [lane], height }, y) {
    const surface = this.#surface;
    const colour = lane.kind === "markers" ? surface.theme.marker : surface.theme.muted;
    let drawnAt = -1;
    this.#eachInView(lane, (index, left) => {
      const isFaint = this.#isFaint(lane, index);
      if (Math.floor(left) === drawnAt && (isFaint || !this.#search)) return;
      drawnAt = Math.floor(left);
      surface.context.globalAlpha = isFaint ? 0.2 : 1;
      surface.box(colour, GUTTER + drawnAt, y + 3, 2, height - 7);
      const room = this.#column(lane.starts[index + 1] ?? Infinity) - left - 9;
      if (room < 30) return;
      const text = lane.stored.count[index] > 1 ? nameOfMerged(lane, index) : lane.text(index);
      surface.text(colour, text, GUTTER + left + 6, y + height / 2 - 1, room);
    });
  }

  /** @param {Lane} lane @param {number} index */
  #colourOf(lane, index) {
    if (lane.kind === "calls") return this.#profile.colourOf(this.#profile.base.functionOf(lane.path(index)));
    return namedColour(REGION_HUE, nameOf(this.#profile, lane, index), 50);
  }

  /**
   * Of the items narrower than a pixel, the longest gives the pixel its colour, and all its strength.
   * @param {Row} row
   * @param {number} y
   */
  #spans(row, y) {
    const {
      lanes: [lane],
      height,
    } = row;
    const surface = this.#surface;
    const coverage = this.#rates(lane, lane.busy);
    const longest = new Int32Array(this.#pixels + 1).fill(-1);
    /** A match is shown however short it is. @param {number} index */
    const rank = (index) => (this.#isFaint(lane, index) ? -1 / (1 + lane.busy[index]) : lane.busy[index]);
    /** @type {[number, number, number][]} */
    const wide = [];
    this.#eachInView(lane, (index, left, right) => {
      if (right - left >= 3) return void wide.push([index, left, right]);
      for (let pixel = Math.floor(left); pixel <= right; pixel++)
        if (longest[pixel] < 0 || rank(index) > rank(longest[pixel])) longest[pixel] = index;
    });
    longest.forEach((index, pixel) => {
      if (index < 0) return;
      const strength = this.#search ? 1 : (0.35 + 0.65 * coverage[pixel]) * this.#strength(row, index);
      surface.context.globalAlpha = this.#isFaint(lane, index) ? 0.15 : Math.min(1, strength);
      surface.box(this.#colourOf(lane, index), GUTTER + pixel, y, 1, height - 1);
    });
    for (const [index, left, right] of wide) this.#span(row, index, GUTTER + left, y, right - left);
  }

  /** @param {Row} row @param {number} index @param {number} x @param {number} y @param {number} width */
  #span(row, index, x, y, width) {
    const [lane, height] = [row.lanes[0], row.height - 1];
    const surface = this.#surface;
    const isFaint = this.#isFaint(lane, index);
    const isMerged = lane.stored.count[index] > 1;
    const density = lane.busy[index] / (lane.ends[index] - lane.starts[index]);
    const isEstimated = lane.isEstimated(index);
    surface.context.globalAlpha = isFaint
      ? 0.2
      : (0.35 + 0.65 * density) * (isEstimated ? 0.85 : 1) * this.#strength(row, index);
    surface.box(
      this.#colourOf(lane, index),
      x,
      y,
      width - (width > 8 ? 1 : 0),
      height,
      isEstimated || isMerged ? 0 : 2.5,
    );
    if (width < 30) return;
    surface.context.globalAlpha = isFaint ? 0.5 : 1;
    const name =
      lane.kind === "calls" ? this.#profile.base.functionOf(lane.path(index))?.label : lane.text(index);
    const text = isMerged ? nameOfMerged(lane, index) : `${isEstimated ? "≈ " : ""}${name}`;
    if (isMerged && surface.context.measureText(text).width > width - 8) return; // half a number misleads
    const used = surface.text(surface.theme.text, text, x + 4, y + height / 2, width - 8);
    const cost = lane.stored.costs[this.#event]?.[index];
    if (cost === undefined || width - used < 80) return;
    surface.context.globalAlpha *= 0.65;
    surface.text(
      surface.theme.text,
      formatCost(this.#profile.event, cost),
      x + used + 11,
      y + height / 2,
      70,
    );
  }
}
