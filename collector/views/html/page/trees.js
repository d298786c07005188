// Other arrangements of the call tree for the flame graph. They move its self costs about, and add none.

import { withCallees } from "pmcb/sums.js";

/** @import {Func, Paths, StoredSums} from "pmcb/data.js" */

/**
 * @typedef {Pick<Func, "kind" | "tier" | "label" | "name" | "shortName" | "module">} Frame
 * @typedef {Omit<Paths, "leftOut"> & {frames: Frame[]}} Tree `function` is an index of `frames`.
 */

/** @param {StoredSums} sums @returns {Tree} */
export function callTree({ paths, functions }) {
  return { ...paths, frames: functions };
}

class Builder {
  parent = [-1];
  function = [-1];

  /** @param {Tree} source */
  constructor(source) {
    this.source = source;
    /** @type {(number | null)[][]} */
    this.costs = source.self.map(() => [null]);
  }

  /** @param {number} parent @param {number} frame */
  add(parent, frame) {
    for (const column of this.costs) column.push(null);
    this.function.push(frame);
    return this.parent.push(parent) - 1;
  }

  /** Gives a node the self costs of one of the source's. @param {number} node @param {number} from */
  charge(node, from) {
    this.costs.forEach((column, event) => {
      const cost = this.source.self[event][from];
      if (cost !== null) column[node] = (column[node] ?? 0) + cost;
    });
  }

  /** @param {Frame[]} frames @param {Tree["total"]} total @returns {Tree} */
  finish(frames, total) {
    const calls = this.parent.map(() => null);
    return { parent: this.parent, function: this.function, calls, self: this.costs, total, frames };
  }
}

/**
 * Each function's self cost at the top, split below by its callers, and theirs. A chain that is too light
 * to see is not split further.
 * @param {Tree} tree
 * @param {number} event
 */
export function inverted(tree, event) {
  const built = new Builder(tree);
  const lightest = (tree.total[event][0] ?? 0) / 20000;
  const leaves = tree.parent.flatMap((_, path) => (tree.self[event][path] ? [[path, path]] : []));
  for (const [leaf] of leaves) built.charge(0, leaf);
  const queue = [{ node: 0, members: leaves }];
  for (let next; (next = queue.pop());) {
    /** @type {Map<number, typeof next>} */
    const chains = new Map();
    for (const [leaf, outer] of next.members) {
      const frame = tree.function[outer];
      const chain = chains.get(frame) ?? { node: built.add(next.node, frame), members: [] };
      chains.set(frame, chain);
      built.charge(chain.node, leaf);
      if (tree.parent[outer] > 0) chain.members.push([leaf, tree.parent[outer]]);
    }
    for (const chain of chains.values())
      if ((built.costs[event][chain.node] ?? 0) > lightest) queue.push(chain);
  }
  return built.finish(tree.frames, built.costs);
}

/** Frames in a row in one module become one. @param {Tree} tree */
export function byModule(tree) {
  const built = new Builder(tree);
  const names = [...new Set(tree.frames.map((frame) => frame.module))];
  const numbers = new Map(names.map((name, index) => [name, index]));
  const nodes = [0];
  /** @type {Map<number, number>} */
  const children = new Map();
  for (let path = 1; path < tree.parent.length; path++) {
    const above = nodes[tree.parent[path]];
    const module = numbers.get(tree.frames[tree.function[path]].module) ?? 0;
    const key = above * names.length + module;
    nodes[path] = built.function[above] === module ? above : (children.get(key) ?? built.add(above, module));
    children.set(key, nodes[path]);
    built.charge(nodes[path], path);
    built.charge(above, 0);
  }
  /** @type {Frame[]} */
  const frames = names.map((module) => {
    const name = module || "no module";
    return {
      kind: module === "[kernel]" ? "kernel" : module ? "plain" : "pseudo",
      tier: "",
      label: name,
      name,
      shortName: name,
      module,
    };
  });
  return built.finish(
    frames,
    built.costs.map((column) => withCallees(built.parent, column)),
  );
}
