// Where the wall time went that was not spent on a CPU.

import { element, emptyView, fill, muted, splitBar, withBar } from "pmcb/dom.js";
import { explainName } from "pmcb/glossary.js";
import { selecting } from "pmcb/profile.js";
import { Table, tableView } from "pmcb/table.js";
import { ABSENT, counted, formatExact, formatTime } from "pmcb/units.js";

/** @import {Wait, WaitObject} from "pmcb/data.js" */
/** @import {Profile} from "pmcb/profile.js" */
/** @import {Search} from "pmcb/search.js" */
/** @import {Column} from "pmcb/table.js" */
/** @import {Reveal} from "pmcb/timeline_view.js" */

const USUAL_OBJECTS = 2;

/** From the function that waited to its outermost caller. @param {Profile} profile @param {Wait} wait */
function placeOf({ sums }, wait) {
  return wait.path === 0 ? [wait.task === null ? "[unplaced]" : ABSENT] : sums.namesOf(wait.path).reverse();
}

/** Null if the timeline does not hold these waits. @param {Profile} profile @param {Wait} wait */
function threadOf({ data }, wait) {
  const thread = data.threads[wait.thread];
  return thread ? `${thread.name} ${thread.tid}` : wait.task;
}

/** @param {string[]} names From the innermost. */
function chain([name, ...callers]) {
  const rest = callers.map((caller) => ` ← ${caller}`).join("");
  return element("span", { title: explainName(name) ?? name + rest }, name, muted(rest));
}

/** @param {WaitObject} object @param {Search | null} search */
function isObjectMatch({ name, holder }, search) {
  return [name, ...holder].some((text) => search?.matches(text));
}

/** The longest, and any that the search matches. @param {Wait} wait @param {Search | null} search @param {Map<string, string>} labels */
function objectLines({ objects, objectCount }, search, labels) {
  const shown = objects.filter((object, index) => index < USUAL_OBJECTS || isObjectMatch(object, search));
  const lines = shown.map(({ name, time, holder }) => {
    const held = holder.map((frame) => labels.get(frame) ?? frame).join(" ← ");
    return [muted(`${formatTime(time)} for `), name, held && muted(", held by "), held];
  });
  if (objectCount > shown.length) lines.push([muted(`and ${formatExact(objectCount - shown.length)} more`)]);
  return lines.map((parts) => element("div", { class: "object" }, ...parts));
}

/** @param {Profile} profile @returns {Column<Wait>[]} */
function columns(profile) {
  const { waits, functions } = profile.sums.stored;
  const labels = new Map(functions.map(({ name, label }) => [name, label]));
  /** @type {Column<Wait>[]} */
  const fromKernel = [
    {
      title: "Queued",
      hint: "The part spent waiting for a CPU",
      isMinor: true,
      value: (wait) => wait.queued,
      show: (wait) => formatTime(wait.queued),
    },
  ];
  return [
    {
      title: "Where",
      style: "text wide",
      value: (wait) => placeOf(profile, wait).join(" "),
      show: (wait) =>
        element(
          "span",
          {},
          chain(placeOf(profile, wait)),
          ...objectLines(wait, profile.shell.search, labels),
        ),
    },
    {
      title: "Thread",
      style: "text",
      value: (wait) => threadOf(profile, wait),
      show: (wait) => threadOf(profile, wait) ?? ABSENT,
    },
    {
      title: "State",
      hint: "With ftrace, blocked is sleep, disk or stopped",
      style: "text",
      isMinor: true,
      value: ({ kind, state }) => (kind === "blocked" && state) || kind,
    },
    {
      title: "Time",
      value: (wait) => wait.time,
      show: (wait) => withBar(formatTime(wait.time), wait.time / waits[0].time, `var(--${wait.kind})`),
    },
    {
      title: "Waits",
      isMinor: true,
      value: (wait) => wait.count || null,
      show: (wait) => formatExact(wait.count || null),
    },
    {
      title: "Longest",
      hint: "A click on a row shows it on the timeline",
      isMinor: true,
      value: (wait) => wait.longest || null,
      show: (wait) => (wait.longest ? element("span", { class: "link" }, formatTime(wait.longest)) : ABSENT),
    },
    ...(waits.some((wait) => wait.state) ? fromKernel : []),
    {
      title: "By",
      hint: "Who woke it, or ran in its place",
      style: "text",
      isMinor: true,
      value: (wait) => wait.by,
      show: ({ by }) => (by ? chain([by]) : ABSENT),
    },
  ];
}

/** @param {Profile} profile @param {Search} search @param {Wait} wait */
function isMatch(profile, search, wait) {
  const functions = search.among(profile.sums.stored.functions);
  const texts = [threadOf(profile, wait), wait.by, wait.kind, wait.state];
  return (
    texts.some((text) => search.matches(text)) ||
    wait.objects.some((object) => isObjectMatch(object, search)) ||
    profile.sums.framesOf(wait.path).some((func) => functions.has(func))
  );
}

/** @param {Profile} profile */
function summary({ data, sums }) {
  const { totals, waitsLeftOut } = sums.stored;
  const bar = splitBar([
    { label: "running", amount: totals.running, colour: "var(--running)" },
    { label: "blocked", amount: totals.blocked, colour: "var(--blocked)" },
    { label: "preempted", amount: totals.preempted, colour: "var(--preempted)" },
  ]);
  bar.style.flex = "1";
  const remarks = [
    waitsLeftOut > 0 && `${counted(waitsLeftOut, "shorter row")} left out.`,
    sums.range &&
      "For a range of time the page has only sums by call path; pmcb report --waits --time has the rest.",
    !data.recording.hasWakers && "To see who ended each wait, record as root with tracefs mounted.",
  ].filter(Boolean);
  return [
    ...(data.threads.length > 0 ? [muted("Wall time of all threads"), bar] : []),
    remarks.length > 0 && element("p", { class: "remark muted" }, remarks.join(" ")),
  ];
}

/** @param {Profile} profile @param {Reveal} reveal */
export function waitsView(profile, reveal) {
  const { shell } = profile;
  if (profile.base.stored.waits.length === 0) return emptyView("No thread was seen to wait.");
  /** @param {Wait} wait @param {string} [gesture] */
  const select = (wait, gesture) => {
    const { sums } = profile;
    return shell.go(
      { ...selecting(sums.functionOf(wait.path)), wait: String(sums.stored.waits.indexOf(wait) + 1) },
      gesture,
    );
  };
  /** @param {Wait} wait */
  const open = async (wait) => {
    await select(wait);
    const { thread, task, kind, longest, longestStart: start } = wait;
    if (longest) reveal({ thread, task, kinds: [kind], start, end: start + longest });
  };
  const table = new Table(shell, "waits", "Time", { select, open });
  const toolbar = element("div", { class: "toolbar" });
  function refresh() {
    const { waits } = profile.sums.stored;
    const { search } = shell;
    fill(toolbar, summary(profile));
    toolbar.hidden = !toolbar.hasChildNodes();
    const rows = search ? waits.filter((wait) => isMatch(profile, search, wait)) : waits;
    table.show(columns(profile), rows, waits[Number(shell.get("wait")) - 1]);
  }
  return tableView(table, refresh, toolbar);
}
