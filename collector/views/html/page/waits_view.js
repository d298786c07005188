// Where the wall time went that was not spent on a CPU.

import { CPU, waitedInShim } from "pmcb/data.js";
import { element, emptyView, muted, splitBar, withBar } from "pmcb/dom.js";
import { Table } from "pmcb/table.js";
import { counted, formatExact, formatTime } from "pmcb/units.js";

/** @import {Wait} from "pmcb/data.js" */
/** @import {Profile} from "pmcb/profile.js" */
/** @import {Column} from "pmcb/table.js" */

/** From the function that waited to its outermost caller. @param {Profile} profile @param {Wait} wait */
function placeOf(profile, wait) {
  if (wait.task !== null) return [wait.task];
  return wait.path === 0 ? ["[unplaced]"] : profile.namesOf(wait.path).reverse();
}

/** @param {Profile} profile @returns {Column<Wait>[]} */
function columns(profile) {
  const { waits } = profile.data;
  /** @type {Column<Wait>[]} */
  const fromKernel = [
    {
      title: "Queued",
      hint: "The part spent waiting for a CPU",
      value: (wait) => (wait.state ? wait.queued : null),
      show: (wait) => formatTime(wait.state ? wait.queued : null),
    },
    { title: "State", style: "text", value: (wait) => wait.state },
    { title: "By", hint: "Who woke it, or ran in its place", style: "text", value: (wait) => wait.by },
  ];
  return [
    {
      title: "Where",
      style: "text wide",
      value: (wait) => placeOf(profile, wait).join(" "),
      show: (wait) => {
        const [name, ...callers] = placeOf(profile, wait);
        const chain = callers.map((caller) => ` ← ${caller}`).join("");
        return element("span", { title: name + chain }, name, muted(chain));
      },
    },
    { title: "Kind", style: "text", value: (wait) => wait.kind },
    {
      title: "Time",
      value: (wait) => wait.time,
      show: (wait) => withBar(formatTime(wait.time), wait.time / waits[0].time, `var(--${wait.kind})`),
    },
    { title: "Waits", value: (wait) => wait.count || null, show: (wait) => formatExact(wait.count || null) },
    {
      title: "Longest",
      value: (wait) => wait.longest || null,
      show: (wait) => formatTime(wait.longest || null),
    },
    ...(waits.some((wait) => wait.state) ? fromKernel : []),
  ];
}

/** @param {Profile} profile */
export function waitsView(profile) {
  const { waits, waitsLeftOut, totals } = profile.data;
  if (waits.length === 0) return emptyView("No thread was seen to wait.");
  const table = new Table("Time", (/** @type {Wait} */ wait) =>
    profile.select(profile.functionOf(wait.path)),
  );
  const summary = splitBar([
    { label: "running", amount: totals.all[CPU] ?? 0, colour: "var(--running)" },
    { label: "blocked", amount: totals.blocked, colour: "var(--blocked)" },
    { label: "preempted", amount: totals.preempted, colour: "var(--preempted)" },
    { label: "waiting within pmcb", amount: waitedInShim(profile.data), colour: "var(--muted)" },
  ]);
  summary.style.flex = "1";
  const leftOut = waitsLeftOut > 0 && muted(`${counted(waitsLeftOut, "shorter row")} left out`);
  const toolbar = element("div", { class: "toolbar" }, muted("Wall time of all threads"), summary, leftOut);
  toolbar.hidden = profile.data.threads.length === 0;
  return {
    element: element("div", { class: "view" }, toolbar, element("div", { class: "scroller" }, table.element)),
    refresh() {
      const { matches } = profile.shell;
      table.show(
        columns(profile),
        matches ? waits.filter((wait) => placeOf(profile, wait).some(matches)) : waits,
      );
    },
  };
}
