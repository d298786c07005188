// The side panel: the selected function or region, or else where the cost went.

import { button, byId, element, fill, muted, shareStyle, splitBar } from "pmcb/dom.js";
import {
  counted,
  divide,
  formatCost,
  formatCount,
  formatExact,
  formatMoment,
  formatPercent,
} from "pmcb/units.js";

/** @import {Distribution, Func, Region, WorstCall} from "pmcb/data.js" */
/** @import {Child} from "pmcb/dom.js" */
/** @import {Profile} from "pmcb/profile.js" */

const MOST_BARS = 5;

/** @param {string} name @param {string} note @param {string} figure @param {number | null} share @param {() => void} action */
function bar(name, note, figure, share, action) {
  const parts = [element("span", { class: "clip" }, name), muted(note), element("span", {}, figure)];
  return button({ class: "bar", style: shareStyle(share), title: name }, action, ...parts);
}

/** Lets a long name wrap between its words. @param {string} name */
function breakable(name) {
  return name.split(/(?<=_|::)(?!_)/).flatMap((word) => [word, element("wbr")]);
}

/** @param {Profile} profile @returns {Child[]} */
function overview(profile) {
  const { event, eventIndex: index } = profile;
  const { totals, functions } = profile.data;
  const costliest = functions
    .filter((func) => func.self[index])
    .sort((a, b) => (b.self[index] ?? 0) - (a.self[index] ?? 0));
  if (!totals.all[index])
    return [element("h3", {}, event.name), element("p", { class: "muted" }, "None was recorded.")];
  const overshoot = ((totals.placed[index] ?? 0) + (totals.shim[index] ?? 0)) / totals.all[index];
  return [
    element("h3", {}, `All ${event.name}: ${formatCost(event, totals.all[index])}`),
    splitBar([
      { label: "functions", amount: totals.placed[index] ?? 0, colour: "var(--accent)" },
      { label: "pmcb", amount: totals.shim[index] ?? 0, colour: "var(--muted)" },
      { label: "unplaced", amount: totals.unplaced[index] ?? 0, colour: "var(--line)" },
    ]),
    overshoot > 1.02 &&
      element(
        "p",
        { class: "muted" },
        `These estimates add up to ${formatPercent(overshoot)} of what was measured.`,
      ),
    element("h3", {}, `Most self ${event.name}`),
    ...costliest.slice(0, 16).map((func) => {
      const self = func.self[index];
      const share = formatPercent(divide(self, profile.whole));
      return bar(func.shortName, formatCost(event, self), share, divide(self, costliest[0].self[index]), () =>
        profile.select(func),
      );
    }),
  ];
}

/** @param {Profile} profile @param {Func | Region} subject */
function costTable(profile, subject) {
  const func = "self" in subject ? subject : null;
  /** @param {"th" | "td"} tag @param {Child[]} cells */
  const line = (tag, cells) =>
    element("tr", {}, ...cells.map((cell, index) => element(tag, { class: index ? "" : "text" }, cell)));
  const lines = profile.data.events.map((event, index) =>
    line("td", [
      muted(event.name),
      ...(func ? [formatCost(event, func.self[index]), muted(formatCost(event, func.error[index]))] : []),
      formatCost(event, subject.total[index]),
    ]),
  );
  for (const ratio of profile.ratios) {
    const [self, total] = [func && ratio.of(func.self, func.error), ratio.of(subject.total)];
    if (total !== null)
      lines.push(
        line("td", [muted(ratio.name), ...(func ? [ratio.format(self), ""] : []), ratio.format(total)]),
      );
  }
  return element("table", {}, line("th", ["", ...(func ? ["self", "± error"] : []), "total"]), ...lines);
}

/** @param {Profile} profile @param {Func} func @param {"callers" | "callees"} side @returns {Child[]} */
function neighbours(profile, func, side) {
  const edges = profile.neighbours(func, side);
  const bars = edges.map((edge) => () => {
    const calls = edge.calls ? `${formatCount(edge.calls)}×` : "";
    const share = divide(edge.cost, func.total[profile.eventIndex]);
    return bar(edge.func.shortName, calls, formatCost(profile.event, edge.cost), share, () =>
      profile.select(edge.func),
    );
  });
  const list = element("div", { id: side }, ...bars.slice(0, MOST_BARS).map((make) => make()));
  const showAll = () => {
    fill(
      list,
      bars.map((make) => make()),
    );
    list.querySelectorAll("button")[MOST_BARS].focus();
  };
  if (edges.length > MOST_BARS)
    list.append(button({ class: "bar muted" }, showAll, `${formatExact(edges.length - MOST_BARS)} more…`));
  return edges.length ? [element("h3", {}, side === "callers" ? "Callers" : "Callees"), list] : [];
}

/** @param {Profile} profile @param {Distribution} distribution @returns {Child[]} */
function histogram(profile, distribution) {
  const FEWEST_BINS = 10;
  const { count, min, median, p99, max } = distribution;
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
      element("tr", {}, ...["calls", "min", "median", "p99", "max"].map((title) => element("th", {}, title))),
      element(
        "tr",
        {},
        ...[formatCount(count), ...[min, median, p99, max].map(format)].map((text) =>
          element("td", {}, text),
        ),
      ),
    ),
  ];
}

/** @param {Profile} profile @param {Func | Region} subject @param {(call: WorstCall) => void} reveal @returns {Child[]} */
function singleCalls(profile, subject, reveal) {
  const distribution = subject.perCall[profile.eventIndex];
  const heading = element("h3", {}, `Single calls, by ${profile.event.name}`);
  if (!distribution) {
    const canBeExact = "kind" in subject && subject.calls !== null && profile.data.recording.every > 1;
    const advice = "For a histogram, record with this function in PMCB_EXACT, or with PMCB_EVERY=1.";
    return canBeExact ? [heading, element("p", { class: "muted" }, advice)] : [];
  }
  const worst = distribution.worst.map((call) => {
    const caller = profile.namesOf(call.path).at("kind" in subject ? -2 : -1);
    const moment = formatMoment(call.start, call.start / 1000);
    const cost = formatCost(profile.event, call.cost);
    return bar(
      caller ? `in ${caller}` : "outermost",
      `at ${moment}`,
      cost,
      call.cost / distribution.max,
      () => reveal(call),
    );
  });
  const caveat = distribution.count < (subject.calls ?? 0) && profile.data.perCallCaveat;
  return [
    heading,
    ...histogram(profile, distribution),
    caveat && element("p", { class: "muted" }, caveat),
    worst.length > 0 && element("h3", {}, "Worst calls"),
    element("div", { id: "worst" }, ...worst),
  ];
}

/** @param {Profile} profile @param {Func | Region} subject @param {(call: WorstCall) => void} reveal @returns {Child[]} */
function describe(profile, subject, reveal) {
  const func = "kind" in subject ? subject : null;
  const close = button(
    { class: "icon", "aria-label": "Close", title: "Close" },
    () => profile.select(null),
    "✕",
  );
  const place = func ? [func.module, func.file && `${func.file.split("/").at(-1)}:${func.line}`] : ["region"];
  const calls = subject.calls === null ? "calls not counted" : counted(subject.calls, "call");
  return [
    element(
      "div",
      { class: "title" },
      element("h2", { title: subject.name }, ...breakable(subject.name)),
      close,
    ),
    element("p", { class: "muted", title: func?.file ?? "" }, place.filter(Boolean).join(" · ")),
    element("p", { class: "muted" }, calls),
    costTable(profile, subject),
    ...(func ? [...neighbours(profile, func, "callers"), ...neighbours(profile, func, "callees")] : []),
    ...singleCalls(profile, subject, reveal),
  ];
}

/** @param {Profile} profile @param {(call: WorstCall) => void} reveal Shows a call on the timeline. */
export function showDetails(profile, reveal) {
  const panel = byId("details");
  const hadFocus = panel.contains(document.activeElement);
  fill(panel, profile.selected ? describe(profile, profile.selected, reveal) : overview(profile));
  if (hadFocus) panel.querySelector("button")?.focus({ preventScroll: true });
}
