// Unpacks the page's data and puts the views together.

import { unpack } from "pmcb/data.js";
import { showDetails } from "pmcb/details.js";
import { showDiff } from "pmcb/diff_view.js";
import { byId, emptyView, fill, menu } from "pmcb/dom.js";
import { flameView } from "pmcb/flame_view.js";
import { functionsView, regionsView } from "pmcb/functions_view.js";
import { Profile } from "pmcb/profile.js";
import { describeSampling, recordingView } from "pmcb/recording_view.js";
import { Shell, showHeading, showNotices } from "pmcb/shell.js";
import { TimelineView } from "pmcb/timeline_view.js";
import { counted, formatCost, formatCount } from "pmcb/units.js";
import { waitsView } from "pmcb/waits_view.js";

/** @import {ProfileData} from "pmcb/data.js" */
/** @import {Fact} from "pmcb/dom.js" */
/** @import {Tab} from "pmcb/shell.js" */

/** @param {Profile} profile */
function showProfileHeading({ data, ratios }) {
  const MOST_EVENTS = 5;
  const { recording, totals } = data;
  const started = new Date(recording.realtime / 1e6).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "short",
  });
  const remarks = [
    recording.hosts > 1 && counted(recording.hosts, "host"),
    recording.processes > 1 && counted(recording.processes, "process", "processes"),
    recording.threads > 0 && counted(recording.threads, "thread"),
    describeSampling(recording),
    recording.realtime > 0 && started,
  ];
  /** @type {Fact[]} */
  const figures = data.events
    .slice(0, MOST_EVENTS)
    .map((event, index) => [event.name, formatCost(event, totals.all[index])]);
  if (data.ratios.length > 0) figures.push([ratios[0].name, ratios[0].format(ratios[0].of(totals.placed))]);
  figures.push(["calls", formatCount(totals.calls)]);
  showHeading(
    recording.command || recording.file,
    remarks.filter(Boolean).join(" · "),
    recording.threads > 0 ? figures : [],
  );
  showNotices(recording.notices, data.functions.length === 0);
}

/** Most of the page's bytes are the timeline's, so they wait until it is wanted. @param {Profile} profile */
async function timelineView(profile) {
  const timeline = await unpack("timeline");
  return timeline.groups.length > 0
    ? new TimelineView(profile, timeline)
    : emptyView("Nothing was recorded.");
}

/** @param {Profile} profile @returns {Tab[]} */
function tabsOf(profile) {
  const { functions, regions } = profile.data;
  const tabs = [
    { id: "flame", label: "Flame graph", create: () => flameView(profile), isShown: functions.length > 0 },
    {
      id: "functions",
      label: "Functions",
      create: () => functionsView(profile),
      isShown: functions.length > 0,
    },
    { id: "timeline", label: "Timeline", create: () => timelineView(profile), isShown: true },
    { id: "waits", label: "Waits", create: () => waitsView(profile), isShown: true },
    { id: "regions", label: "Regions", create: () => regionsView(profile), isShown: regions.length > 0 },
    { id: "recording", label: "Recording", create: () => recordingView(profile), isShown: true },
  ];
  return tabs.filter((tab) => tab.isShown);
}

/** @param {ProfileData} data @param {Shell} shell */
function showProfile(data, shell) {
  const profile = new Profile(data, shell);
  showProfileHeading(profile);
  const eventMenu = menu(
    "Weight",
    data.events.map((event) => event.name),
    data.event,
    (index) => {
      profile.eventIndex = index;
      shell.refresh();
    },
  );
  if (data.threads.length > 0) {
    fill(byId("controls"), [eventMenu]);
    shell.onRefresh = () =>
      showDetails(profile, async (call) => {
        const view = await shell.show("timeline");
        if (view instanceof TimelineView) view.reveal(call);
      });
  }
  return shell.start(tabsOf(profile));
}

try {
  const data = await unpack("data");
  await (data.kind === "diff" ? showDiff(data, new Shell()) : showProfile(data, new Shell()));
  performance.mark("shown");
} catch (error) {
  byId("subtitle").textContent = `This page could not be read (${error}). Export it again.`;
  throw error;
}
