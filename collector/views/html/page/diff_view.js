// Two sides of `pmcb diff`: a flame graph coloured by the change in self cost, and a table of the changes.

import { divergingColour, neutralColour } from "pmcb/colours.js";
import { element, fill, legendEntry, legendRamp, menu, muted } from "pmcb/dom.js";
import { FlameGraph } from "pmcb/flame_graph.js";
import { showHeading } from "pmcb/shell.js";
import { Table } from "pmcb/table.js";
import { formatCost, formatExact, formatPercent } from "pmcb/units.js";

/** @import {DiffData, DiffNode} from "pmcb/data.js" */
/** @import {Fact} from "pmcb/dom.js" */
/** @import {Shell} from "pmcb/shell.js" */
/** @import {Column} from "pmcb/table.js" */

/** @param {DiffNode[]} nodes @param {(node: DiffNode) => number} self */
function withCallees(nodes, self) {
  const totals = nodes.map(self);
  for (let index = nodes.length - 1; index > 0; index--) totals[nodes[index].parent] += totals[index];
  return totals;
}

/** @param {number} before @param {number} after */
function formatChange(before, after) {
  if (before === after) return "same";
  if (before === 0) return "new";
  return `${after < before ? "−" : "+"}${formatPercent(Math.abs(after / before - 1))}`;
}

/** @param {DiffNode} node */
function changeOf(node) {
  return node.newSelf - node.oldSelf;
}

/** @param {DiffData} data @param {Shell} shell @param {number[]} before @param {number[]} after */
function flameView({ nodes, event }, shell, before, after) {
  // With the greater of each self cost, paths that vanished and paths that appeared both have a width.
  const widths = [withCallees(nodes, (node) => Math.max(node.oldSelf, node.newSelf)), after, before];
  let [weights] = widths;
  const greatest = nodes.reduce(
    (most, node) => Math.max(most, node.significant ? Math.abs(changeOf(node)) : 0),
    0,
  );
  const legend = element("div", { class: "legend" });
  const widthMenu = menu("Width", ["the greater side", "new", "old"], 0, (index) => {
    weights = widths[index];
    refresh();
  });
  const graph = new FlameGraph(
    nodes.map((node) => node.parent),
    [widthMenu, legend],
    () => {},
  );

  /** @param {number} old @param {number} now */
  const compare = (old, now) =>
    `${formatCost(event, old)} → ${formatCost(event, now)} (${formatChange(old, now)})`;

  /** @param {number} index */
  function describe(index) {
    const node = nodes[index];
    /** @type {Fact[]} */
    const facts = [["total", compare(before[index], after[index])]];
    if (index > 0)
      facts.push(["self", compare(node.oldSelf, node.newSelf) + (node.significant ? "" : ", within noise")]);
    if (node.oldCalls || node.newCalls)
      facts.push(["calls", `${formatExact(node.oldCalls)} → ${formatExact(node.newCalls)}`]);
    return { title: node.name, facts };
  }

  function refresh() {
    const { matches } = shell;
    const scale = formatCost(event, greatest);
    fill(legend, [
      ...(greatest > 0 ? legendRamp(`self −${scale}`, [-1, 0, 1].map(divergingColour), `+${scale}`) : []),
      legendEntry(neutralColour(), "self cost within noise"),
    ]);
    graph.show({
      weights,
      whole: weights[0],
      describe,
      label: (index) => nodes[index].shortName,
      figure: (index) => formatChange(before[index], after[index]),
      colour: (index) => {
        const change = nodes[index].significant ? changeOf(nodes[index]) : 0;
        return change
          ? divergingColour(Math.sign(change) * (0.25 + (0.75 * Math.abs(change)) / greatest))
          : neutralColour();
      },
      matches: matches && ((index) => matches(nodes[index].name)),
    });
  }
  return { element: graph.element, refresh };
}

/** @param {DiffData} data @returns {Column<DiffNode>[]} */
function columns({ nodes, event }) {
  /** @param {DiffNode} node */
  function callersOf(node) {
    let text = "";
    for (let index = node.parent; index > 0; index = nodes[index].parent)
      text += ` ← ${nodes[index].shortName}`;
    return text;
  }
  /** @param {DiffNode} node @param {string} text */
  const judged = (node, text) =>
    node.significant
      ? element("b", { style: `color: var(--${changeOf(node) > 0 ? "preempted" : "blocked"})` }, text)
      : muted(text);
  return [
    {
      title: "Path",
      style: "text wide",
      value: (node) => node.shortName,
      show: (node) =>
        element("span", { title: node.name + callersOf(node) }, node.shortName, muted(callersOf(node))),
    },
    { title: "Old self", value: (node) => node.oldSelf, show: (node) => formatCost(event, node.oldSelf) },
    { title: "New self", value: (node) => node.newSelf, show: (node) => formatCost(event, node.newSelf) },
    {
      title: "Change",
      hint: "Grey is within noise",
      value: (node) => Math.abs(changeOf(node)),
      show: (node) =>
        judged(node, (changeOf(node) < 0 ? "−" : "+") + formatCost(event, Math.abs(changeOf(node)))),
    },
    {
      title: "Relative",
      value: (node) => (node.newSelf ? node.newSelf / node.oldSelf : 0),
      show: (node) => judged(node, formatChange(node.oldSelf, node.newSelf)),
    },
    {
      title: "Old calls",
      value: (node) => node.oldCalls,
      show: (node) => formatExact(node.oldCalls || null),
    },
    {
      title: "New calls",
      value: (node) => node.newCalls,
      show: (node) => formatExact(node.newCalls || null),
    },
  ];
}

/** @param {DiffData} data @param {Shell} shell */
function tableView(data, shell) {
  /** @type {Table<DiffNode>} */
  const table = new Table("Change");
  return {
    element: element(
      "div",
      { class: "view" },
      element("div", { class: "scroller", tabindex: "0" }, table.element),
    ),
    refresh: () =>
      table.show(
        columns(data),
        data.nodes.slice(1).filter((node) => shell.matches?.(node.name) ?? true),
      ),
  };
}

/** @param {DiffData} data @param {Shell} shell */
export function showDiff(data, shell) {
  const before = withCallees(data.nodes, (node) => node.oldSelf);
  const after = withCallees(data.nodes, (node) => node.newSelf);
  /** @type {Fact[]} */
  const figures = [
    ["old", formatCost(data.event, before[0])],
    ["new", formatCost(data.event, after[0])],
    ["change", formatChange(before[0], after[0])],
  ];
  showHeading(`${data.oldName} → ${data.newName}`, `Change in ${data.event.name}, by call path`, figures);
  return shell.start([
    { id: "flame", label: "Flame graph", create: () => flameView(data, shell, before, after) },
    { id: "paths", label: "Paths", create: () => tableView(data, shell) },
  ]);
}
