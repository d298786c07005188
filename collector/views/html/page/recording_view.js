// How the recording was made, what it warns of, and its threads.

import { element, factList, muted } from "pmcb/dom.js";
import { Table } from "pmcb/table.js";
import { counted, formatCost, formatExact, formatPercent } from "pmcb/units.js";

/** @import {CountedEvent, Declined, ProfileData, Thread} from "pmcb/data.js" */
/** @import {Profile} from "pmcb/profile.js" */
/** @import {Column} from "pmcb/table.js" */

/** @param {ProfileData} data */
export function describeSampling({ recording: { every, leastEvery, threads }, sums }) {
  if (threads === 0) return "kernel events only";
  if (!sums.functions.some(({ kind, tier }) => kind === "plain" && tier !== "sampled")) return "sampled";
  if (every === 1) return "every boundary measured";
  return `1 boundary in ${leastEvery < every ? `${leastEvery} to ` : ""}${every} measured`;
}

/** @param {ProfileData} data @returns {Column<CountedEvent>[]} */
function eventColumns({ events, sums: { totals } }) {
  /** @param {string} title @param {"all" | "placed" | "shim" | "unplaced"} key @returns {Column<CountedEvent>} */
  const part = (title, key) => ({
    title,
    value: (event) => totals[key][events.indexOf(event)],
    show: (event) => formatCost(event, totals[key][events.indexOf(event)]),
  });
  /** @param {CountedEvent} event */
  const remarks = ({ methods, runningShare, partial }) => [
    methods.join(", ") || "clock",
    ...(runningShare < 1 ? [`multiplexed: scaled up from ${formatPercent(runningShare)} of the time`] : []),
    ...(partial ? ["not counted in every thread"] : []),
  ];
  return [
    { title: "Event", style: "text", value: (event) => events.indexOf(event), show: (event) => event.name },
    { title: "Read by", style: "text wide", value: (event) => remarks(event).join("; ") },
    part("All", "all"),
    part("In functions", "placed"),
    part("In pmcb", "shim"),
    part("Unplaced", "unplaced"),
  ];
}

/** @param {ProfileData} data @returns {Column<Thread>[]} */
function threadColumns({ events, threads, recording }) {
  /** @type {Column<Thread>[]} */
  const columns = [
    { title: "Thread", style: "text", value: (thread) => thread.name },
    {
      title: "Command",
      style: "text wide",
      value: (thread) => thread.command,
      show: (thread) => muted(thread.command),
    },
  ];
  if (recording.hosts > 1) columns.push({ title: "Host", style: "text", value: (thread) => thread.host });
  if (threads.some((thread) => thread.rank >= 0))
    columns.push({ title: "Rank", value: (thread) => (thread.rank < 0 ? null : thread.rank) });
  columns.push(
    { title: "pid", value: (thread) => thread.pid },
    { title: "tid", value: (thread) => thread.tid },
    { title: "Calls", value: (thread) => thread.calls, show: (thread) => formatExact(thread.calls) },
  );
  events.forEach((event, index) =>
    columns.push({
      title: event.name,
      value: (thread) => thread.all[index],
      show: (thread) => formatCost(event, thread.all[index]),
    }),
  );
  return columns;
}

/** @type {Column<Declined>[]} */
const DECLINED_COLUMNS = [
  { title: "Function", style: "text", value: ({ name }) => name },
  { title: "Module", style: "text", isMinor: true, value: ({ module }) => module },
  { title: "Reason", style: "text wide", value: ({ reason }) => reason },
];

/** @param {Profile} profile */
export function recordingView({ data, shell }) {
  const { recording } = data;
  /** @type {Table<CountedEvent>} */
  const events = new Table(shell, "events", "Event");
  /** @type {Table<Thread>} */
  const threads = new Table(shell, "threads", "cpu");
  /** @type {Table<Declined>} */
  const declined = new Table(shell, "declined", "");
  declined.element.id = "declined";
  /** @type {[string, string][]} */
  const facts = [
    ["File", recording.file],
    ["Command", recording.command],
    ["Part", data.sums.selection ?? ""],
    ["System", recording.kernel && `Linux ${recording.kernel}, ${recording.machine}`],
    ["Sampling", describeSampling(data)],
    ["Settings", recording.settings.join("  ")],
    ["Timeline", `${counted(recording.records, "record")}, ${formatExact(recording.lost)} of them lost`],
    ["Exported by", `pmcb ${data.version}`],
  ];
  const shown =
    data.threads.length < recording.threads ? ` (the first ${formatExact(data.threads.length)})` : "";
  const content = [
    element("h3", {}, "Recording"),
    factList(facts.filter(([, value]) => value)),
    recording.notices.length > 0 && element("h3", {}, "Notices"),
    ...recording.notices.map((notice) => element("p", {}, notice.text)),
    element("h3", {}, "Events"),
    events.element,
    element("h3", {}, `Threads${shown}`),
    threads.element,
    data.declined.length > 0 &&
      element("h3", {}, "Declined: these could not be hooked safely, so they are sampled"),
    data.declined.length > 0 && declined.element,
  ];
  return {
    element: element(
      "div",
      { class: "view" },
      element("div", { class: "scroller prose", tabindex: "0" }, ...content),
    ),
    refresh() {
      /** @param {string} text */
      const matches = (text) => shell.search?.matches(text) ?? true;
      declined.show(
        DECLINED_COLUMNS,
        data.declined.filter((each) => Object.values(each).some(matches)),
      );
      events.show(eventColumns(data), data.events);
      threads.show(
        threadColumns(data),
        data.threads.filter(({ name, command }) => matches(name) || matches(command)),
      );
    },
    matches: () => ({ ...threads.matches(), count: threads.matches().count + declined.matches().count }),
  };
}
