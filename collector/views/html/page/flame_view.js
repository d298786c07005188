// The flame graph of a profile: by call path, inverted or by module, and coloured by module or by a ratio.

import {
  divergingColour,
  fillColour,
  KERNEL_HUE,
  LIBRARY_CALL_HUE,
  moduleHue,
  neutralColour,
} from "pmcb/colours.js";
import { element, fill, legendEntry, legendRamp, Menu } from "pmcb/dom.js";
import { FlameGraph } from "pmcb/flame_graph.js";
import { explainName } from "pmcb/glossary.js";
import { selecting } from "pmcb/profile.js";
import { byModule, callTree, inverted } from "pmcb/trees.js";
import { counted, divide, formatCost, formatExact, formatPercent } from "pmcb/units.js";

/** @import {Child, Description, Fact} from "pmcb/dom.js" */
/** @import {Profile} from "pmcb/profile.js" */
/** @import {Ratio} from "pmcb/ratios.js" */
/** @import {Tree} from "pmcb/trees.js" */

/** @typedef {{colour: (node: number) => string, legend: Child[]}} Colouring */

/** @type {[string, string][]} */
const GRAPHS = [
  ["", "call paths"],
  ["inverted", "inverted"],
  ["modules", "modules"],
];

/** @param {Tree} tree @param {number} node */
function frameOf(tree, node) {
  return tree.frames[tree.function[node]] ?? null;
}

/** @param {Tree} tree @param {Ratio} ratio @param {number} node */
function ratioAt(tree, ratio, node) {
  return ratio.of(tree.total.map((column) => column[node]));
}

/** @param {Profile} profile @param {Tree} tree @returns {Colouring} */
function colourByModule(profile, tree) {
  const legend = profile.modules
    .slice(0, 4)
    .map((name, rank) => legendEntry(fillColour(moduleHue(rank), 0.9), name));
  if (tree.frames.some((frame) => frame.kind === "library"))
    legend.push(legendEntry(fillColour(LIBRARY_CALL_HUE, 0.9), "library calls"));
  if (tree.frames.some((frame) => frame.kind === "kernel"))
    legend.push(legendEntry(fillColour(KERNEL_HUE, 0.9), "kernel"));
  return { colour: (node) => profile.colourOf(frameOf(tree, node)), legend };
}

/**
 * The range of a ratio without its outliers, which tend to be paths too small to have been measured well.
 * @param {(number | null)[]} weights
 * @param {(number | null)[]} values
 */
function usualRange(weights, values) {
  const OUTLIER_SHARE = 0.03;
  const points = values.flatMap((value, node) =>
    value !== null && weights[node] ? [[value, weights[node]]] : [],
  );
  points.sort((a, b) => a[0] - b[0]);
  const sum = points.reduce((total, [, weight]) => total + weight, 0);
  return [OUTLIER_SHARE, 1 - OUTLIER_SHARE].map((share) => {
    let passed = 0;
    return points.find(([, weight]) => (passed += weight) >= share * sum)?.[0] ?? null;
  });
}

/** @param {Tree} tree @param {Ratio} ratio @param {number} event @returns {Colouring} */
function colourByRatio(tree, ratio, event) {
  const values = tree.parent.map((_, node) => ratioAt(tree, ratio, node));
  const [low, high] = usualRange(tree.self[event], values);
  if (low === null || high === null) return { colour: neutralColour, legend: ["not counted"] };
  /** @param {number} position From 0 at `low` to 1 at `high`. */
  const colourAt = (position) => divergingColour((2 * position - 1) * (ratio.higherIsBetter ? -1 : 1));
  return {
    colour: (node) => {
      const value = values[node];
      if (value === null) return neutralColour();
      return colourAt(high > low ? (value - low) / (high - low) : 0.5 + Math.sign(value - low) / 2);
    },
    legend: legendRamp(ratio.format(low), [0, 0.5, 1].map(colourAt), ratio.format(high)),
  };
}

/** @param {Profile} profile @param {Tree} tree @param {number} node @param {Ratio | undefined} ratio @returns {Description} */
function describe(profile, tree, node, ratio) {
  const frame = frameOf(tree, node);
  const graph = profile.shell.get("graph");
  /** @param {Tree["self"]} columns */
  const withShare = (columns) => {
    const cost = columns[profile.eventIndex][node];
    return `${formatCost(profile.event, cost)} (${formatPercent(divide(cost, profile.whole))})`;
  };
  /** @type {Fact[]} */
  const facts = [];
  if (graph === "inverted" && frame) {
    let leaf = node;
    while (tree.parent[leaf] > 0) leaf = tree.parent[leaf];
    facts.push([leaf === node ? "self" : `leads to ${frameOf(tree, leaf).label}`, withShare(tree.total)]);
  } else {
    facts.push(["total", withShare(tree.total)]);
    if (frame) facts.push(["self", withShare(tree.self)]);
  }
  if (tree.calls[node]) facts.push(["calls", formatExact(tree.calls[node])]);
  if (ratio) facts.push([ratio.name, ratio.format(ratioAt(tree, ratio, node))]);
  if (frame?.module && graph !== "modules") facts.push(["in", frame.module]);
  if (frame?.tier) facts.push(["tier", frame.kind === "inlined" ? "sampled, inlined" : frame.tier]);
  return {
    title: frame?.name ?? "all functions",
    facts,
    note: frame && graph !== "modules" ? explainName(frame.name) : null,
  };
}

/** @param {Profile} profile */
function arrange({ shell, sums, eventIndex }) {
  const tree = callTree(sums.stored);
  if (shell.get("graph") === "inverted") return inverted(tree, eventIndex);
  return shell.get("graph") === "modules" ? byModule(tree) : tree;
}

/** @param {Profile} profile */
export function flameView(profile) {
  const { shell } = profile;
  /** @type {{key: unknown[], tree: Tree, colouring: Colouring} | undefined} */
  let made;
  const legend = element("div", { class: "legend" });
  const graphMenu = new Menu("Graph", (graph) => shell.go({ graph, zoom: null, frame: null }));
  const colourMenu = new Menu("Colour", (colour) => shell.go({ colour }));
  const graph = new FlameGraph(shell, [graphMenu.element, colourMenu.element, legend]);

  function refresh() {
    const { sums, eventIndex } = profile;
    const ratio = profile.ratios.find(({ name }) => name === shell.get("colour"));
    const key = [sums, eventIndex, ratio, shell.get("graph"), document.documentElement.dataset.theme];
    if (!made?.key.every((part, index) => part === key[index])) {
      const tree = arrange(profile);
      made = {
        key,
        tree,
        colouring: ratio ? colourByRatio(tree, ratio, eventIndex) : colourByModule(profile, tree),
      };
    }
    const { tree, colouring } = made;
    const { leftOut } = sums.stored.paths;
    graphMenu.show(GRAPHS, shell.get("graph"));
    colourMenu.show(
      [["", "module"], ...profile.ratios.map(({ name }) => /** @type {[string, string]} */ ([name, name]))],
      shell.get("colour"),
    );
    fill(legend, [
      ...colouring.legend,
      leftOut > 0 && element("span", {}, `${counted(leftOut, "small path")} left out`),
    ]);

    const weights = tree.total[eventIndex];
    const matching = shell.search?.among(tree.frames);
    const selectionKey = shell.get("graph") === "modules" ? "module" : "select";
    const selected = shell.get(selectionKey);
    graph.show({
      parents: tree.parent,
      weights,
      whole: profile.whole,
      colour: colouring.colour,
      label: (node) => frameOf(tree, node)?.label ?? "all functions",
      figure: (node) =>
        ratio ? ratio.format(ratioAt(tree, ratio, node)) : formatCost(profile.event, weights[node]),
      describe: (node) => describe(profile, tree, node, ratio),
      matches: matching ? (node) => matching.has(frameOf(tree, node)) : null,
      selected,
      selecting: (node) => ({ ...selecting(null), [selectionKey]: frameOf(tree, node)?.label ?? null }),
    });
  }
  return { element: graph.element, refresh, keys: graph.keys, matches: () => graph.matches() };
}
