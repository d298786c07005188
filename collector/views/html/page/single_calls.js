// The side panel's account of single calls: their histogram, and the worst of them.

import { WALL } from "pmcb/data.js";
import { bar, element, muted, remark } from "pmcb/dom.js";
import { counted, formatCost, formatMoment, formatTime } from "pmcb/units.js";

/** @import {Distribution, Func, PathRef, Region, WorstCall} from "pmcb/data.js" */
/** @import {Child} from "pmcb/dom.js" */
/** @import {Profile} from "pmcb/profile.js" */
/** @import {Reveal} from "pmcb/timeline_view.js" */

const NOTABLE_WAIT = 0.01;

/** @param {Profile} profile @param {Distribution} distribution @returns {Child[]} */
function histogram(profile, distribution) {
  const FEWEST_BINS = 10;
  const { count, min, median, p99, p999, max } = distribution;
  const padding = Math.max(0, FEWEST_BINS - distribution.bins.length);
  const firstBin = Math.max(0, distribution.firstBin - (padding >> 1));
  const bins = Array.from(
    { length: distribution.bins.length + padding },
    (_, index) => distribution.bins[firstBin + index - distribution.firstBin] ?? 0,
  );
  /** @param {number} cost */
  const format = (cost) => formatCost(profile.event, cost);
  /** @param {number} index */
  const from = (index) => Math.floor(2 ** (firstBin + index - 1));
  const tallest = Math.max(...bins);
  const columns = bins.map((calls, index) =>
    element("div", {
      style: `height: ${calls ? Math.max(3, (100 * calls) / tallest) : 0}%`,
      title: `${counted(calls, "call")} from ${format(from(index))} to under ${format(from(index + 1))}`,
    }),
  );
  const label = `Histogram of ${counted(count, "call")}`;
  return [
    element("div", { class: "histogram", role: "img", "aria-label": label }, ...columns),
    element(
      "p",
      { class: "ends" },
      muted(format(from(0))),
      muted("each bar doubles"),
      muted(format(from(bins.length))),
    ),
    element(
      "table",
      {},
      element("tr", {}, ...["min", "median", "p99", "p99.9", "max"].map((title) => element("th", {}, title))),
      element("tr", {}, ...[min, median, p99, p999, max].map(format).map((text) => element("td", {}, text))),
    ),
  ];
}

/** Its main path, its waits and its counters, a line each. @param {Profile} profile @param {WorstCall} call */
function inside({ base, data, event, eventIndex }, call) {
  const own = base.namesOf(call.path);
  /** @param {PathRef} path */
  const below = (path) => {
    const names = base.namesOf(path);
    return (
      (own.every((name, depth) => name === names[depth]) ? names.slice(own.length) : names).join(" > ") ||
      "itself"
    );
  };
  const least = Math.max(1, NOTABLE_WAIT * (call.costs[WALL] ?? 0));
  const { main, waits = [], preempted = 0 } = call.inside ?? {};
  const counters = data.events.flatMap((unit, index) =>
    index !== eventIndex && call.costs[index] ? [`${unit.name} ${formatCost(unit, call.costs[index])}`] : [],
  );
  const lines = [
    main && main.path !== call.path && `${formatCost(event, main.cost)} in ${below(main.path)}`,
    ...waits.map(({ cost, path }) => cost >= least && `${formatTime(cost)} blocked in ${below(path)}`),
    preempted >= least && `${formatTime(preempted)} waiting for a CPU`,
    counters.join(" · "),
  ];
  return lines.flatMap((line) => (line ? [element("p", { class: "muted inside" }, line)] : []));
}

/** @param {Profile} profile @param {Func | Region} selected @param {Reveal} reveal @returns {Child[]} */
export function singleCalls(profile, selected, reveal) {
  const { base, data, event } = profile;
  const isFunction = "label" in selected;
  const subject = isFunction ? base.stored.functions.find(({ label }) => label === selected.label) : selected;
  const distribution = subject?.perCall[profile.eventIndex];
  const heading = element(
    "h3",
    {},
    `Single calls${profile.sums === base ? "" : " of the whole run"}, by ${event.name}`,
  );
  if (!distribution) {
    const canBeExact =
      isFunction && ["plain", "library"].includes(selected.kind) && subject && data.recording.every > 1;
    return canBeExact
      ? [heading, remark("For a histogram, record with --exact and this function's name.")]
      : [];
  }
  const worst = distribution.worst.flatMap((call) => {
    const caller = base.namesOf(call.path).at(isFunction ? -2 : -1);
    const moment = `at ${formatMoment(call.start, call.start / 1000)}`;
    const show = () => reveal({ ...call, kinds: [isFunction ? "calls" : "regions"] });
    const row = bar(
      caller ? `in ${caller}` : "outermost",
      moment,
      formatCost(event, call.cost),
      call.cost / distribution.max,
      show,
    );
    return [row, ...inside(profile, call)];
  });
  const caveat = distribution.count < (subject.calls ?? 0) && data.perCallCaveat;
  return [
    heading,
    ...histogram(profile, distribution),
    caveat && remark(caveat),
    worst.length > 0 && element("h3", {}, "Worst calls"),
    element("div", { id: "worst" }, ...worst),
  ];
}
