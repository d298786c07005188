// The flame graph of a profile, coloured by module or by a ratio.

import { divergingColour, fillColour, LIBRARY_CALL_HUE, moduleHue, neutralColour } from "pmcb/colours.js";
import { element, fill, legendEntry, legendRamp, menu, muted } from "pmcb/dom.js";
import { FlameGraph } from "pmcb/flame_graph.js";
import { counted, divide, formatCost, formatExact, formatPercent } from "pmcb/units.js";

/** @import {Child, Description, Fact} from "pmcb/dom.js" */
/** @import {Profile} from "pmcb/profile.js" */
/** @import {Ratio} from "pmcb/ratios.js" */

/** @typedef {{colour: (path: number) => string, legend: Child[]}} Colouring */

/** @param {Profile} profile @returns {Colouring} */
function colourByModule(profile) {
  const legend = profile.modules
    .slice(0, 4)
    .map((name, rank) => legendEntry(fillColour(moduleHue(rank), 0.9), name));
  if (profile.data.functions.some((func) => func.kind === "library"))
    legend.push(legendEntry(fillColour(LIBRARY_CALL_HUE, 0.9), "library calls"));
  return { colour: (path) => profile.colourOf(profile.functionOf(path)), legend };
}

/**
 * The range of a ratio without its outliers, which tend to be paths too small to have been measured well.
 * @param {Profile} profile
 * @param {(number | null)[]} values
 */
function usualRange(profile, values) {
  const OUTLIER_SHARE = 0.03;
  const weights = profile.data.paths.self[profile.eventIndex];
  const points = values.flatMap((value, path) =>
    value !== null && weights[path] ? [[value, weights[path]]] : [],
  );
  points.sort((a, b) => a[0] - b[0]);
  const sum = points.reduce((total, [, weight]) => total + weight, 0);
  return [OUTLIER_SHARE, 1 - OUTLIER_SHARE].map((share) => {
    let passed = 0;
    return points.find(([, weight]) => (passed += weight) >= share * sum)?.[0] ?? null;
  });
}

/** @param {Profile} profile @param {Ratio} ratio @returns {Colouring} */
function colourByRatio(profile, ratio) {
  const values = profile.data.paths.parent.map((_, path) => ratio.of(profile.totalsOf(path)));
  const [low, high] = usualRange(profile, values);
  if (low === null || high === null) return { colour: neutralColour, legend: ["not counted"] };
  /** @param {number} position From 0 at `low` to 1 at `high`. */
  const colourAt = (position) => divergingColour((2 * position - 1) * (ratio.higherIsBetter ? -1 : 1));
  return {
    colour: (path) => {
      const value = values[path];
      if (value === null) return neutralColour();
      return colourAt(high > low ? (value - low) / (high - low) : 0.5 + Math.sign(value - low) / 2);
    },
    legend: legendRamp(ratio.format(low), [0, 0.5, 1].map(colourAt), ratio.format(high)),
  };
}

/** @param {Profile} profile @param {number} path @param {Ratio | undefined} ratio @returns {Description} */
function describe(profile, path, ratio) {
  const { paths } = profile.data;
  const func = profile.functionOf(path);
  /** @param {number | null} cost */
  const withShare = (cost) =>
    `${formatCost(profile.event, cost)} (${formatPercent(divide(cost, profile.whole))})`;
  /** @type {Fact[]} */
  const facts = [["total", withShare(paths.total[profile.eventIndex][path])]];
  if (func) facts.push(["self", withShare(paths.self[profile.eventIndex][path])]);
  if (func && paths.calls[path] > 0) facts.push(["calls", formatExact(paths.calls[path])]);
  if (ratio) facts.push([ratio.name, ratio.format(ratio.of(profile.totalsOf(path)))]);
  if (func?.module) facts.push(["in", func.module]);
  return { title: func?.name ?? "all functions", facts };
}

/** @param {Profile} profile */
export function flameView(profile) {
  const { paths } = profile.data;
  /** @type {Ratio | undefined} */
  let ratio;
  /** @type {Colouring & {key: string} | undefined} */
  let colouring;
  const legend = element("div", { class: "legend" });
  const colourMenu = menu("Colour", ["module", ...profile.ratios.map(({ name }) => name)], 0, (index) => {
    ratio = profile.ratios[index - 1];
    refresh();
  });
  const leftOut = paths.leftOut > 0 && muted(`${counted(paths.leftOut, "small path")} left out`);
  const graph = new FlameGraph(paths.parent, [colourMenu, legend, leftOut], (path) =>
    profile.select(profile.functionOf(path)),
  );

  function refresh() {
    const key = [ratio?.name, profile.eventIndex, document.documentElement.dataset.theme].join();
    if (colouring?.key !== key)
      colouring = { key, ...(ratio ? colourByRatio(profile, ratio) : colourByModule(profile)) };
    fill(legend, colouring.legend);
    const weights = paths.total[profile.eventIndex];
    const matching = profile.matchingFunctions();
    graph.show({
      weights,
      whole: profile.whole,
      colour: colouring.colour,
      label: (path) => profile.functionOf(path)?.shortName ?? "all functions",
      figure: (path) =>
        ratio ? ratio.format(ratio.of(profile.totalsOf(path))) : formatCost(profile.event, weights[path]),
      describe: (path) => describe(profile, path, ratio),
      matches: matching && ((path) => matching.has(profile.data.functions[paths.function[path]])),
    });
  }
  return { element: graph.element, refresh };
}
