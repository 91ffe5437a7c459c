// Replays the chip's timeline for one tile. See timeline.rs.
import { counted } from "./dom.js";
import { amountOn, data, loops, stepLabel } from "./data.js";

const ACTIVITIES = ["compute", "exchange", "enter", "folded", "rest"];

export const entries = data.timeline.entries.map(([activity = 0, step = 0, load = 0, notBefore = 0, count = 0]) => ({
  activity: ACTIVITIES[activity], step, load: data.timeline.loads[load], notBefore, count,
}));

/** The busiest first. Each has tiles that do the same things at the same times. */
export const tracks = data.timeline.tracks.map(([name, tiles]) => ({ name, tiles }));
export const trackOf = (tile) => tracks.find((track) => track.tiles.includes(tile));
/** The `count` of an entry of folded passes is the number of its fold. */
export const loopsOf = (entry) => (entry.activity === "folded" ? loops.rows.filter((loop) => loop.fold === entry.count) : []);
export const isCut = entries.at(-1)?.activity === "rest";

/** The busiest track that takes part in an entry for as long as any does. */
export function trackBusyIn(entry) {
  const longest = Math.max(...entry.load.map((run) => run[2]));
  return tracks.find((track) => amountOn(track.tiles[0], entry.load) === longest);
}

/** Each has an `entry`, a `start` and an `end`. The gaps are waiting. */
export function eventsOf(track) {
  if (track.events) return track.events;
  track.events = [];
  let now = 0;
  for (const entry of entries) {
    const cycles = amountOn(track.tiles[0], entry.load);
    if (cycles === undefined) continue;
    const start = Math.max(now, entry.notBefore);
    now = start + cycles;
    if (cycles > 0) track.events.push({ entry, start, end: now });
  }
  return track.events;
}

export const foldedPasses = (entry) => loopsOf(entry)[0]?.folded ?? "the other passes";

export function describeEntry(entry) {
  const { activity, step, count } = entry;
  if (activity === "rest") return "folded: the rest of the run, for which the page has no room";
  if (activity === "folded") return `folded: ${foldedPasses(entry)} of ${loopsOf(entry).map((loop) => loop.label).join(" and ") || stepLabel(step)}`;
  if (activity === "exchange") return `exchange for ${stepLabel(step)}${count ? ` and ${counted(count, "other")}` : ""}`;
  return `compute: ${stepLabel(step)}`;
}
