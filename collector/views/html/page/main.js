// Unpacks the page's data and puts the views together.

import { CUT_SHORT, unpack } from "pmcb/data.js";
import { detailsPanel } from "pmcb/details.js";
import { showDiff } from "pmcb/diff_view.js";
import { byId, emptyView, fill, Menu } from "pmcb/dom.js";
import { flameView } from "pmcb/flame_view.js";
import { functionsView, modulesView, regionsView } from "pmcb/functions_view.js";
import { linesView } from "pmcb/lines_view.js";
import { Profile } from "pmcb/profile.js";
import { describeSampling, recordingView } from "pmcb/recording_view.js";
import { Shell, showHeading, showNotices } from "pmcb/shell.js";
import { TimelineView } from "pmcb/timeline_view.js";
import { counted, formatCost, formatCount } from "pmcb/units.js";
import { waitsView } from "pmcb/waits_view.js";

/** @import {DiffData, Notice, ProfileData, Timeline} from "pmcb/data.js" */
/** @import {Fact} from "pmcb/dom.js" */
/** @import {Tab} from "pmcb/shell.js" */
/** @import {Reveal, Sought} from "pmcb/timeline_view.js" */

/** The last element is missing from a file that was cut short. @param {Notice[]} notices */
function withDamage(notices) {
  return document.getElementById("end") ? notices : [{ isWarning: true, text: CUT_SHORT }, ...notices];
}

/** @param {Profile} profile */
function showProfileHeading({ data, ratios, sums }) {
  const MOST_EVENTS = 5;
  const { recording } = data;
  const { totals } = sums.stored;
  const started = new Date(recording.realtime / 1e6).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "short",
  });
  const remarks = [
    recording.hosts > 1 && counted(recording.hosts, "host"),
    recording.processes > 1 && counted(recording.processes, "process", "processes"),
    recording.threads > 0 && counted(recording.threads, "thread"),
    describeSampling(data),
    recording.realtime > 0 && started,
  ];
  /** @type {Fact[]} */
  const figures = data.events
    .slice(0, MOST_EVENTS)
    .map((event, index) => [event.name, formatCost(event, totals.all[index])]);
  if (data.ratios.length > 0) figures.push([ratios[0].name, ratios[0].format(ratios[0].of(totals.placed))]);
  if (totals.calls) figures.push(["calls", formatCount(totals.calls)]);
  showHeading(
    recording.command || recording.file,
    remarks.filter(Boolean).join(" · "),
    recording.threads > 0 ? figures : [],
  );
}

/** Most of the page's bytes are the timeline's, so they wait until it is wanted. @param {Profile} profile */
async function timelineView(profile) {
  const timeline = /** @type {Timeline} */ (await unpack("timeline"));
  return timeline.groups.length > 0
    ? new TimelineView(profile, timeline)
    : emptyView("Nothing was recorded.");
}

/** @param {Profile} profile @param {Reveal} reveal @returns {Tab[]} */
function tabsOf(profile, reveal) {
  const { functions, regions, modules, lines } = profile.data.sums;
  const tabs = [
    { id: "flame", label: "Flame graph", create: () => flameView(profile), isShown: functions.length > 0 },
    {
      id: "functions",
      label: "Functions",
      create: () => functionsView(profile),
      isShown: functions.length > 0,
    },
    { id: "timeline", label: "Timeline", create: () => timelineView(profile), isShown: true },
    { id: "waits", label: "Waits", create: () => waitsView(profile, reveal), isShown: true },
    { id: "regions", label: "Regions", create: () => regionsView(profile), isShown: regions.length > 0 },
    { id: "modules", label: "Modules", create: () => modulesView(profile), isShown: modules.length > 1 },
    { id: "lines", label: "Lines", create: () => linesView(profile), isShown: lines.length > 0 },
    { id: "recording", label: "Recording", create: () => recordingView(profile), isShown: true },
  ];
  return tabs.filter((tab) => tab.isShown);
}

/** @param {ProfileData} data @param {Shell} shell */
function showProfile(data, shell) {
  const profile = new Profile(data, shell);
  const { scope } = profile;
  /** @param {Sought} sought */
  const reveal = async (sought) => {
    const view = await shell.viewOf("timeline").catch(() => null);
    if (view instanceof TimelineView) view.reveal(sought);
    else shell.go({ view: "timeline" });
  };
  showProfileHeading(profile);
  showNotices(withDamage(data.recording.notices.filter((notice) => !notice.isAboutMachine)));
  if (data.threads.length > 0) {
    const eventMenu = new Menu("Weight", (event) => shell.go({ event }));
    const refreshDetails = detailsPanel(profile, reveal);
    fill(byId("controls"), [scope.partMenu.element, scope.framesMenu.element, eventMenu.element]);
    shell.prepare = () => scope.load();
    shell.onRefresh = () => {
      showProfileHeading(profile);
      eventMenu.show(
        data.events.map(({ name }) => [name, name]),
        profile.event.name,
      );
      scope.refreshMenus();
      refreshDetails();
    };
  }
  return shell.start(tabsOf(profile, reveal));
}

const stored = /** @type {ProfileData | DiffData | null} */ (await unpack("data").catch(() => null));
if (stored) {
  byId("unread").remove();
  byId("page").hidden = false;
  await (stored.kind === "diff" ? showDiff(stored, new Shell()) : showProfile(stored, new Shell()));
} else {
  byId("unread").textContent = CUT_SHORT;
}
performance.mark("shown");
