// One reading of the recording, as the exporter summed it, or as added up here for a range of time.

import { CPU, WALL } from "pmcb/data.js";

/** @import {Costs, Func, PathRef, Paths, StoredSums, Times} from "pmcb/data.js" */

/** @typedef {{func: Func, cost: number, calls: number | null}} Edge */

const MEASURED = -1;
const SHIM = -2;

export class Sums {
  /** For each path, the first one after it that is not below it. */
  #ends;

  /** @param {StoredSums} stored @param {[number, number] | null} range The time that it covers, if not all. */
  constructor(stored, range = null) {
    this.stored = stored;
    this.range = range;
    const { parent } = stored.paths;
    this.#ends = Uint32Array.from(parent, (_, path) => path + 1);
    for (let path = parent.length - 1; path > 0; path--)
      this.#ends[parent[path]] = Math.max(this.#ends[parent[path]], this.#ends[path]);
  }

  /** Null for the root and for no path. @param {PathRef} path @returns {Func | null} */
  functionOf(path) {
    return this.stored.functions[path < -1 ? -2 - path : this.stored.paths.function[path]] ?? null;
  }

  /** From the outermost. Of a path that was left out, only the last is known. @param {PathRef} path */
  framesOf(path) {
    const { functions, paths } = this.stored;
    if (path < -1) return [functions[-2 - path]];
    const frames = [];
    for (; path > 0; path = paths.parent[path]) frames.push(functions[paths.function[path]]);
    return frames.reverse();
  }

  /** From the outermost. @param {PathRef} path */
  namesOf(path) {
    return [...(path < -1 ? ["…"] : []), ...this.framesOf(path).map((func) => func.label)];
  }

  /**
   * A function's callers or callees, the costliest first. A call made within a call between the same two
   * functions is counted, but its cost is already in the outer one's.
   * @param {Func} func
   * @param {"callers" | "callees"} side
   * @param {number} event
   * @returns {Edge[]}
   */
  neighbours(func, side, event) {
    const { parent, calls, total } = this.stored.paths;
    /** @type {Map<Func, Edge & {coveredUntil: number}>} */
    const edges = new Map();
    for (let path = 1; path < parent.length; path++) {
      const [own, other] = side === "callers" ? [path, parent[path]] : [parent[path], path];
      const neighbour = this.functionOf(own) === func && this.functionOf(other);
      if (!neighbour) continue;
      const edge = edges.get(neighbour) ?? { func: neighbour, cost: 0, calls: null, coveredUntil: 0 };
      edges.set(neighbour, edge);
      const count = calls[path];
      if (count !== null) edge.calls = (edge.calls ?? 0) + count;
      if (path < edge.coveredUntil) continue;
      edge.cost += total[event][path] ?? 0;
      edge.coveredUntil = this.#ends[path];
    }
    return [...edges.values()]
      .filter((edge) => edge.cost > 0 || !this.range)
      .sort((a, b) => b.cost - a.cost || (b.calls ?? 0) - (a.calls ?? 0));
  }

  /**
   * Copies of functions or modules with the costs of their paths. What passes through one twice counts once.
   * @template {{self: Costs, total: Costs}} Owner
   * @param {Owner[]} owners
   * @param {Paths} paths
   * @param {(path: number) => number} ownerOf
   */
  #addUp(owners, paths, ownerOf) {
    const sums = owners.map((owner) => ({
      ...owner,
      calls: null,
      self: zeroed(owner.self),
      total: zeroed(owner.total),
    }));
    const coveredUntil = new Uint32Array(owners.length);
    for (let path = 1; path < paths.parent.length; path++) {
      const owner = ownerOf(path);
      const isOutermost = path >= coveredUntil[owner];
      if (isOutermost) coveredUntil[owner] = this.#ends[path];
      paths.self.forEach((column, event) => {
        addTo(sums[owner].self, event, column[path]);
        if (isOutermost) addTo(sums[owner].total, event, paths.total[event][path]);
      });
    }
    return sums;
  }

  /** What `pmcb report --time` gives, without counts. @param {Times} times @param {number} first @param {number} end Bins. */
  within(times, first, end) {
    const { stored } = this;
    const summed = stored.paths.self.map(zeroed);
    const [all, shim] = [zeroed(stored.totals.all), zeroed(stored.totals.all)];
    const waited = { blocked: stored.paths.parent.map(() => 0), preempted: stored.paths.parent.map(() => 0) };
    for (let entry = 0, bin = 0; entry < times.path.length; entry++) {
      bin += times.binStep[entry];
      if (bin < first || bin >= end) continue;
      const path = times.path[entry];
      times.self.forEach((column, event) => {
        if (path > 0) addTo(summed[event], path, column[entry]);
        else if (path === MEASURED || path === SHIM) addTo(path === SHIM ? shim : all, event, column[entry]);
      });
      if (path < 0) continue;
      waited.blocked[path] += times.blocked[entry];
      waited.preempted[path] += times.preempted[entry];
    }
    // A sample within a measured call is taken off that call, which may leave it just below zero.
    const self = summed.map((column) => column.map((cost) => cost && Math.max(0, cost)));
    const { parent } = stored.paths;
    const paths = {
      ...stored.paths,
      calls: parent.map(() => null),
      self,
      total: self.map((column) => withCallees(parent, column)),
    };
    const moduleNumbers = new Map(stored.modules.map(({ name }, index) => [name, index]));
    const moduleOf = stored.functions.map(({ module }) => moduleNumbers.get(module) ?? 0);
    const functions = this.#addUp(stored.functions, paths, (path) => paths.function[path]);
    const part = {
      ...stored,
      paths,
      totals: totalsOf(
        all,
        shim,
        paths.total.map((column) => column[0]),
        waited,
      ),
      functions: functions.map((func) => ({ ...func, error: func.error.map(() => null) })),
      modules: this.#addUp(stored.modules, paths, (path) => moduleOf[paths.function[path]]),
      lines: [],
      regions: [],
      waits: waitsOf(waited),
      waitsLeftOut: 0,
    };
    return new Sums(part, [times.edges[first], times.edges[end]]);
  }
}

/** @param {Costs} costs @returns {Costs} */
function zeroed(costs) {
  return costs.map((cost) => (cost === null ? null : 0));
}

/** What was not counted stays so. @param {Costs} costs @param {number} index @param {number | null} amount */
function addTo(costs, index, amount) {
  const cost = costs[index];
  if (cost !== null) costs[index] = cost + (amount ?? 0);
}

/** @template {number | null} Cost @param {number[]} parents @param {Cost[]} self */
export function withCallees(parents, self) {
  const totals = [...self];
  for (let node = parents.length - 1; node > 0; node--) addTo(totals, parents[node], totals[node]);
  return totals;
}

/** @typedef {{blocked: number[], preempted: number[]}} Waited By path. */

/** @param {Costs} all @param {Costs} shim @param {Costs} placed @param {Waited} waited */
function totalsOf(all, shim, placed, waited) {
  const [blocked, preempted] = [waited.blocked, waited.preempted].map((times) =>
    times.reduce((a, b) => a + b),
  );
  const unplaced = all.map(
    (cost, event) => cost && Math.max(0, cost - (shim[event] ?? 0) - (placed[event] ?? 0)),
  );
  const running = (placed[CPU] ?? 0) + (unplaced[WALL] ?? 0);
  return { all, shim, placed, unplaced, calls: null, running, blocked, preempted };
}

/** @param {Waited} waited */
function waitsOf(waited) {
  const unknown = {
    task: null,
    thread: -1,
    count: 0,
    longest: 0,
    longestStart: 0,
    state: null,
    by: null,
    queued: null,
    objects: [],
    objectCount: 0,
  };
  return /** @type {const} */ (["blocked", "preempted"])
    .flatMap((kind) =>
      waited[kind].flatMap((time, path) => (time > 0 ? [{ ...unknown, path, kind, time }] : [])),
    )
    .sort((a, b) => b.time - a.time);
}
