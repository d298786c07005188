// The side panel: the selected function, module or region, or else where the cost went.

import { rangeText } from "pmcb/address.js";
import { bar, button, byId, element, fill, muted, remark, splitBar } from "pmcb/dom.js";
import { explainName, explainTier } from "pmcb/glossary.js";
import { costliestLines } from "pmcb/lines_view.js";
import { describeRange } from "pmcb/scope.js";
import { singleCalls } from "pmcb/single_calls.js";
import { counted, divide, formatCost, formatCount, formatExact, formatPercent } from "pmcb/units.js";

/** @import {Func} from "pmcb/data.js" */
/** @import {Child} from "pmcb/dom.js" */
/** @import {Profile, Subject} from "pmcb/profile.js" */
/** @import {Reveal} from "pmcb/timeline_view.js" */

const MOST_BARS = 5;

/** Lets a long name wrap between its words. @param {string} name */
function breakable(name) {
  return name.split(/(?<=_|::)(?!_)/).flatMap((word) => [word, element("wbr")]);
}

/** @param {Profile} profile @param {Func[]} functions @returns {Child[]} */
function costliest(profile, functions) {
  const { event, eventIndex: index } = profile;
  const ranked = functions
    .filter((func) => func.self[index])
    .sort((a, b) => (b.self[index] ?? 0) - (a.self[index] ?? 0));
  const bars = ranked.slice(0, 16).map((func) => {
    const self = func.self[index];
    const share = formatPercent(divide(self, profile.whole));
    return bar(func.label, formatCost(event, self), share, divide(self, ranked[0].self[index]), () =>
      profile.select(func),
    );
  });
  return [element("h3", {}, `Most self ${event.name}`), ...bars];
}

/** @param {Profile} profile @returns {Child[]} */
function overview(profile) {
  const { event, eventIndex: index, sums } = profile;
  const { totals, functions, selection } = sums.stored;
  const part = sums.range
    ? `Only ${describeRange(sums.range)}, as with --time ${rangeText(...sums.range)}`
    : selection;
  const note = part && element("p", { id: "part" }, part);
  if (!totals.all[index]) return [note, element("h3", {}, event.name), remark("None was recorded.")];
  const overshoot = ((totals.placed[index] ?? 0) + (totals.shim[index] ?? 0)) / totals.all[index];
  return [
    note,
    element("h3", {}, `All ${event.name}: ${formatCost(event, totals.all[index])}`),
    splitBar([
      { label: "functions", amount: totals.placed[index] ?? 0, colour: "var(--accent)" },
      { label: "pmcb", amount: totals.shim[index] ?? 0, colour: "var(--muted)" },
      { label: "unplaced", amount: totals.unplaced[index] ?? 0, colour: "var(--line)" },
    ]),
    overshoot > 1.02 && remark(`These estimates add up to ${formatPercent(overshoot)} of what was measured.`),
    ...costliest(profile, functions),
  ];
}

/** @param {Profile} profile @param {Subject} subject */
function costTable(profile, subject) {
  const self = "self" in subject ? subject.self : null;
  const error = "error" in subject && subject.error.some(Boolean) ? subject.error : null;
  /** @param {"th" | "td"} tag @param {Child[]} cells */
  const line = (tag, cells) =>
    element("tr", {}, ...cells.map((cell, index) => element(tag, { class: index ? "" : "text" }, cell)));
  const lines = profile.data.events.map((event, index) =>
    line("td", [
      muted(event.name),
      ...(self ? [formatCost(event, self[index])] : []),
      ...(error ? [muted(formatCost(event, error[index]))] : []),
      formatCost(event, subject.total[index]),
    ]),
  );
  for (const ratio of profile.ratios) {
    const total = ratio.of(subject.total);
    const own = self ? [ratio.format(ratio.of(self, error ?? [])), ...(error ? [""] : [])] : [];
    if (total !== null) lines.push(line("td", [muted(ratio.name), ...own, ratio.format(total)]));
  }
  return element(
    "table",
    {},
    line("th", ["", ...(self ? ["self"] : []), ...(error ? ["± error"] : []), "total"]),
    ...lines,
  );
}

/** @param {Profile} profile @param {Func} func @param {"callers" | "callees"} side @returns {Child[]} */
function neighbours(profile, func, side) {
  const edges = profile.sums.neighbours(func, side, profile.eventIndex);
  const bars = edges.map((edge) => () => {
    const calls = edge.calls ? `${formatCount(edge.calls)}×` : "";
    const share = divide(edge.cost, func.total[profile.eventIndex]);
    return bar(edge.func.label, calls, formatCost(profile.event, edge.cost), share, () =>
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

/** @param {Profile} profile @param {Func} func @returns {Child[]} */
function aboutFunction({ data }, func) {
  const declined = data.declined.find(({ name, module }) => name === func.name && module === func.module);
  const place = [func.module, func.file && `${func.file.split("/").at(-1)}:${func.line}`];
  const explanation = explainName(func.name);
  return [
    element("p", { class: "muted", title: func.file }, place.filter(Boolean).join(" · ")),
    explanation && element("p", { id: "explanation" }, explanation),
    element("p", { class: "muted", id: "tier" }, explainTier(func)),
    declined ? remark(`It could not be hooked: ${declined.reason}.`) : null,
    func.aliases && remark(`The same code is also ${func.aliases}.`),
  ];
}

/** @param {Profile} profile @param {Subject} subject @param {Reveal} reveal @returns {Child[]} */
function describe(profile, subject, reveal) {
  const close = button(
    { class: "icon", "aria-label": "Close", title: "Close" },
    () => profile.select(null),
    "✕",
  );
  const title = element(
    "div",
    { class: "title" },
    element("h2", { title: subject.name }, ...breakable(subject.name)),
    close,
  );
  const figures = [
    subject.calls !== null && remark(counted(subject.calls, "call")),
    costTable(profile, subject),
  ];
  if ("label" in subject)
    return [
      title,
      ...aboutFunction(profile, subject),
      ...figures,
      ...neighbours(profile, subject, "callers"),
      ...neighbours(profile, subject, "callees"),
      ...costliestLines(profile, subject),
      ...singleCalls(profile, subject, reveal),
    ];
  if ("perCall" in subject)
    return [title, remark("region"), ...figures, ...singleCalls(profile, subject, reveal)];
  const own = profile.sums.stored.functions.filter(({ module }) => module === subject.name);
  return [title, remark("module"), ...figures, ...costliest(profile, own)];
}

/** Returns the function that refreshes it. @param {Profile} profile @param {Reveal} reveal */
export function detailsPanel(profile, reveal) {
  const panel = byId("details");
  /** @type {unknown[]} */
  let shown = [];
  return () => {
    const { selected } = profile;
    const wanted = [selected, profile.sums, profile.eventIndex];
    if (wanted.every((part, index) => part === shown[index])) return;
    shown = wanted;
    const hadFocus = panel.contains(document.activeElement) && panel.querySelector(":focus-visible");
    fill(panel, selected ? describe(profile, selected, reveal) : overview(profile));
    panel.classList.toggle("overview", !selected);
    panel.scrollTop = 0;
    if (hadFocus) panel.querySelector("button")?.focus({ preventScroll: true });
  };
}
