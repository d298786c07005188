// What the exporter stores in the page, and how to unpack it. Things refer to each other by index. Costs
// have one value for each event, null where it was not counted. Times are in ns from the page's origin.

/**
 * @typedef {(number | null)[]} Costs
 * @typedef {number} PathRef A path; -1 for none; below that, -2 - the function of a path that was left out.
 * @typedef {{name: string, isTime: boolean}} Unit
 * @typedef {Unit & {partial: boolean, runningShare: number, methods: string[]}} CountedEvent
 * @typedef {{name: string, numerator: number, denominator: number,
 *   kind: "plain" | "share" | "perThousand" | "perMillion"}} StoredRatio
 * @typedef {{cost: number, start: number, end: number, thread: number, path: PathRef}} WorstCall
 *
 * @typedef {object} Distribution
 * @property {number} count
 * @property {number} min
 * @property {number} median
 * @property {number} p99
 * @property {number} max
 * @property {number} firstBin Bin 0 counts zeros, and bin b from 2^(b-1) to 2^b - 1.
 * @property {number[]} bins
 * @property {WorstCall[]} worst
 *
 * @typedef {{name: string, calls: number | null, total: Costs, perCall: (Distribution | null)[]}} Region
 * @typedef {Region & {shortName: string, module: string, file: string, line: number, self: Costs,
 *   error: Costs, kind: "hooked" | "library" | "sampled" | "pseudo"}} Func
 *
 * @typedef {object} Paths Columns in depth-first order; path 0 is the root.
 * @property {number} leftOut
 * @property {number[]} parent
 * @property {number[]} function
 * @property {number[]} calls
 * @property {Costs[]} self For each event, a column.
 * @property {Costs[]} total
 *
 * @typedef {{path: PathRef, task: string | null, kind: "blocked" | "preempted", time: number, count: number,
 *   longest: number, state: string | null, by: string | null, queued: number}} Wait
 * @typedef {{name: string, command: string, host: string, rank: number, pid: number, tid: number,
 *   calls: number, all: Costs}} Thread
 * @typedef {{file: string, command: string, machine: string, kernel: string, realtime: number, every: number,
 *   leastEvery: number, records: number, lost: number, hosts: number, processes: number, threads: number,
 *   settings: string[], notices: {isWarning: boolean, text: string}[]}} Recording
 *
 * @typedef {object} StoredLane Columns of items. One that is missing would hold only zeros or nothing.
 * @property {number[]} count How many were merged into the item. Path, text, flags and value are the longest's.
 * @property {number[]} [after] From the end of the item before.
 * @property {number[]} [length]
 * @property {number[]} [idle] The time between the merged items.
 * @property {number[]} [flags]
 * @property {number[]} [value]
 * @property {PathRef[]} [path]
 * @property {(string | null)[]} [text]
 * @property {(number[] | null)[]} costs For each event, a column.
 *
 * @typedef {"gaps" | "blocked" | "preempted" | "markers" | "kernel" | "regions" | "spans" | "calls" |
 *   "readings" | "values"} TrackKind
 * @typedef {{kind: TrackKind, resolution: number, tooDeep: number, lanes: StoredLane[]}} Track
 * @typedef {{name: string, host: string, thread: number, pid: number, tid: number, start: number, end: number,
 *   tracks: Track[]}} Group
 *
 * @typedef {object} ProfileData
 * @property {"profile"} kind
 * @property {string} version
 * @property {number} event The one to show first.
 * @property {string | null} perCallCaveat
 * @property {Recording} recording
 * @property {CountedEvent[]} events
 * @property {StoredRatio[]} ratios
 * @property {{all: Costs, placed: Costs, shim: Costs, unplaced: Costs, calls: number, blocked: number,
 *   preempted: number}} totals
 * @property {Thread[]} threads
 * @property {Func[]} functions
 * @property {Region[]} regions
 * @property {Wait[]} waits
 * @property {number} waitsLeftOut
 * @property {Paths} paths
 *
 * @typedef {{threadsLeftOut: number, countersLeftOut: number, groups: Group[]}} Timeline
 *
 * @typedef {{parent: number, name: string, shortName: string, module: string, oldSelf: number,
 *   newSelf: number, oldCalls: number, newCalls: number, significant: boolean}} DiffNode
 * @typedef {{kind: "diff", oldName: string, newName: string, event: Unit,
 *   nodes: DiffNode[]}} DiffData
 */

export const WALL = 0;
export const CPU = 1;

/** Time off the CPU within pmcb's own code, which no wait describes. @param {ProfileData} data */
export function waitedInShim({ totals }) {
  return Math.max(0, (totals.all[WALL] ?? 0) - (totals.all[CPU] ?? 0) - totals.blocked - totals.preempted);
}

/**
 * @template {"data" | "timeline"} Part
 * @param {Part} part Stored as deflated JSON in base64.
 * @returns {Promise<Part extends "data" ? ProfileData | DiffData : Timeline>}
 */
export function unpack(part) {
  const text = atob(document.getElementById(`part-${part}`)?.textContent ?? "");
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}
