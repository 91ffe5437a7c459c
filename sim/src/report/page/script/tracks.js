// Replays the chip's timeline for one tile. See timeline.rs.
import { counted, grouped } from "./dom.js";
import { amountOn, data, stepLabel } from "./data.js";

const ACTIVITIES = ["compute", "exchange", "enter", "folded", "rest"];

const entries = data.timeline.entries.map(([activity = 0, step = 0, load = 0, notBefore = 0, count = 0]) => ({
  activity: ACTIVITIES[activity], step, load: data.timeline.loads[load], notBefore, count,
}));

/** The busiest first. Each has tiles that do the same things at the same times. */
export const tracks = data.timeline.tracks.map(([name, tiles]) => ({ name, tiles }));
export const trackOf = (tile) => tracks.find((track) => track.tiles.includes(tile));
export const foldedLoops = entries.filter((entry) => entry.activity === "folded" && entry.count > 1);
export const isCut = entries.at(-1)?.activity === "rest";
export const firstEntryOf = (step) => entries.find((entry) => entry.step === step && ["compute", "exchange"].includes(entry.activity));

/** The busiest track that takes part in an entry for as long as any does. */
export function trackBusyIn(entry) {
  const longest = Math.max(...entry.load.map((run) => run[2]));
  return tracks.find((track) => amountOn(track.tiles[0], entry.load) === longest);
}

/** Each has an `entry`, a `start` and an `end`; a loop's has the `firstPass` too. The gaps are waiting. */
export function eventsOf(track) {
  if (track.events) return track.events;
  track.events = [];
  const loopStarts = [];
  let now = 0;
  for (const entry of entries) {
    if (entry.activity === "enter") loopStarts.push(now);
    const firstPass = entry.activity === "folded" ? { start: loopStarts.pop(), end: now } : undefined;
    const cycles = amountOn(track.tiles[0], entry.load);
    if (cycles === undefined) continue;
    const start = Math.max(now, entry.notBefore);
    now = start + cycles;
    if (cycles > 0) track.events.push({ entry, start, end: now, firstPass });
  }
  return track.events;
}

export function describeEntry({ activity, step, count }) {
  if (activity === "rest") return "folded: the rest of the run, for which the page has no room";
  if (activity === "folded") return `folded: passes 2 to ${grouped(count)} of ${stepLabel(step)}`;
  if (activity === "exchange") return `exchange for ${stepLabel(step)}${count ? ` and ${counted(count, "other")}` : ""}`;
  return `compute: ${stepLabel(step)}`;
}
