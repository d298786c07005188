// What the exporter stores in the page, and how to unpack it. Things refer to each other by index. Costs
// have one value for each event, null where it was not counted. Times are in ns from the start of the run.

/**
 * @typedef {(number | null)[]} Costs
 * @typedef {number} PathRef A path; -1 for none; below that, -2 - the function of a path that was left out.
 * @typedef {{name: string, isTime: boolean}} Unit
 * @typedef {Unit & {partial: boolean, runningShare: number, methods: string[]}} CountedEvent
 * @typedef {{name: string, numerator: number, denominator: number,
 *   added?: number, subtracted?: number, dividedBy?: number,
 *   kind: "plain" | "share" | "perThousand" | "perMillion"}} StoredRatio
 * @typedef {{path: PathRef, cost: number}} InsidePart
 * @typedef {{cost: number, start: number, end: number, thread: number, path: PathRef, costs: Costs,
 *   inside?: {main: InsidePart, preempted: number, waits: InsidePart[]}}} WorstCall
 *
 * @typedef {object} Distribution
 * @property {number} count
 * @property {number} min
 * @property {number} median
 * @property {number} p99
 * @property {number} p999
 * @property {number} max
 * @property {number} firstBin Bin 0 counts zeros, and bin b from 2^(b-1) to 2^b - 1.
 * @property {number[]} bins
 * @property {WorstCall[]} worst
 *
 * @typedef {{name: string, calls: number | null, total: Costs, perCall: (Distribution | null)[]}} Region
 * @typedef {Region & {shortName: string, label: string, aliases: string, module: string, file: string,
 *   line: number, self: Costs, error: Costs, kind: "plain" | "library" | "inlined" | "kernel" | "pseudo",
 *   tier: "measured" | "counted" | "sampled" | ""}} Func
 *   Its label is the shortest name that no other function has.
 * @typedef {{name: string, calls: number | null, self: Costs, total: Costs}} Module
 * @typedef {{function: number, file: string, line: number, inlined: string | null, self: Costs}} Line
 * @typedef {{name: string, module: string, reason: string}} Declined
 *
 * @typedef {object} Paths Columns in depth-first order; path 0 is the root.
 * @property {number} leftOut
 * @property {number[]} parent
 * @property {number[]} function
 * @property {(number | null)[]} calls
 * @property {Costs[]} self For each event, a column.
 * @property {Costs[]} total
 *
 * @typedef {{path: PathRef, task: string | null, thread: number, kind: "blocked" | "preempted", time: number,
 *   count: number, longest: number, longestStart: number, state: string | null, by: string | null,
 *   queued: number | null, objects: WaitObject[], objectCount: number}} Wait
 * @typedef {{name: string, time: number, holder: string[]}} WaitObject Its holder's frames, from the innermost.
 * @typedef {{isWarning: boolean, isAboutMachine?: boolean, text: string}} Notice
 * @typedef {{name: string, command: string, host: string, rank: number, pid: number, tid: number,
 *   calls: number, all: Costs}} Thread
 * @typedef {{file: string, command: string, machine: string, kernel: string, realtime: number, every: number,
 *   leastEvery: number, records: number, lost: number, hosts: number, processes: number, threads: number,
 *   settings: string[], hasWakers: boolean, notices: Notice[]}} Recording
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
 * @typedef {object} StoredSums One reading of the recording.
 * @property {string | null} selection What part of it, if not all.
 * @property {{all: Costs, placed: Costs, shim: Costs, unplaced: Costs, calls: number | null, running: number,
 *   blocked: number, preempted: number}} totals
 * @property {Func[]} functions
 * @property {Module[]} modules
 * @property {Line[]} lines
 * @property {number} linesLeftOut
 * @property {Region[]} regions
 * @property {Wait[]} waits
 * @property {number} waitsLeftOut
 * @property {Paths} paths
 *
 * @typedef {object} Times Columns of what a path cost in a bin of time.
 * @property {number[]} edges Bin b runs from edges[b] to edges[b + 1].
 * @property {number[]} path Or -1 for all that was measured, and -2 for pmcb's part of that.
 * @property {number[]} binStep From the bin of the entry before.
 * @property {number[]} blocked
 * @property {number[]} preempted
 * @property {number[][]} self For each event, a column.
 *
 * @typedef {object} ProfileData
 * @property {"profile"} kind
 * @property {string} version
 * @property {number} event The one to show first.
 * @property {number} minDuration
 * @property {string | null} perCallCaveat
 * @property {Recording} recording
 * @property {CountedEvent[]} events
 * @property {StoredRatio[]} ratios
 * @property {Thread[]} threads
 * @property {Declined[]} declined
 * @property {{start: number, end: number}[]} windows
 * @property {{key: "frames" | "slow", name: string, label: string}[]} variants Other sums, in parts of their own.
 * @property {StoredSums} sums
 *
 * @typedef {{threadsLeftOut: number, markersLeftOut: number, groups: Group[]}} Timeline
 *
 * @typedef {{old: number, new: number, growth: string, noise: string}} Sides
 * @typedef {Sides & {function: number, path: number, net: string | null, verdict: string,
 *   significant: boolean, oldCalls: number | null, newCalls: number | null}} DiffRow
 *
 * @typedef {object} DiffData
 * @property {"diff"} kind
 * @property {string} oldName
 * @property {string} newName
 * @property {Unit & {suffix: string}} event
 * @property {boolean} perCall
 * @property {Sides} whole
 * @property {{name: string, shortName: string, label: string, module: string}[]} functions
 * @property {{parent: number, function: number, old: number, new: number}[]} paths
 * @property {DiffRow[]} functionRows
 * @property {DiffRow[]} pathRows
 * @property {Notice[]} notices
 */

export const WALL = 0;
export const CPU = 1;

export const CUT_SHORT = "This file was cut short or damaged. Copy or export it again.";

/** @type {Map<string, Promise<unknown>>} */
const unpacked = new Map();

/** @param {string} part */
async function inflate(part) {
  try {
    const text = atob(document.getElementById(`part-${part}`)?.textContent ?? "");
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    return await new Response(
      new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")),
    ).json();
  } catch (cause) {
    throw new Error(CUT_SHORT, { cause });
  }
}

/** @param {string} part Stored as deflated JSON in base64. */
export function unpack(part) {
  const result = unpacked.get(part) ?? inflate(part);
  unpacked.set(part, result);
  return result;
}
