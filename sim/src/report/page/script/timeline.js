// The timeline's view: which tracks and cycles it shows, and the ways to change that.
import { add, byId, clamp, counted, grouped, legend, pointerX } from "./dom.js";
import { loops, stepLabel, totalCycles } from "./data.js";
import { COLOURS, LANES_LEFT, drawLanes } from "./lanes.js";
import { entries, eventsOf, isCut, loopsOf, trackBusyIn, trackOf, tracks } from "./tracks.js";

const WHOLE = { start: 0, end: Math.max(Number(totalCycles), 1) };
const SHORTEST_VIEW = 20;
const FIRST_TRACKS = 6;
const MOST_LISTED_LOOPS = 500;
const CLICK_PIXELS = 4;
const AROUND_HOST_STEP = 500;

function whereItIs(step, event) {
  if (step.isOnHost) return "It runs on the host, so its time is not counted.";
  if (!event) return "It takes no cycles on the tiles.";
  const { activity, count } = event.entry;
  if (activity === "folded") return "It runs only in passes that are folded into the marked block.";
  if (activity === "rest") return "It runs in the end of the run, which is folded into the marked block.";
  return activity === "exchange" && count ? `It shares the marked exchange with ${counted(count, "other step")}.` : "";
}

export class Timeline {
  constructor() {
    Object.assign(this, { svg: byId("lanes"), view: WHOLE, shown: FIRST_TRACKS });
    legend(byId("activities"), Object.entries(COLOURS));
    this.listenToControls();
    this.listenToKeys();
    this.listenToPointer();
  }

  showTile(tile) {
    this.tile = tile;
    this.draw();
  }

  /** Zooms to the first time that a step runs, or to the block that it is folded into. */
  find(step) {
    byId("timeline").scrollIntoView();
    this.svg.focus({ preventScroll: true });
    const entry = entries[step.entry];
    this.found = entry;
    this.sought = entry && trackBusyIn(entry);
    const event = this.sought && eventsOf(this.sought).find((drawn) => drawn.entry === entry);
    byId("found").textContent = `This is ${stepLabel(step.id)}. ${whereItIs(step, event)}`;
    if (event) this.frame(event, 1);
    else if (step.isOnHost && entry) this.frame({ start: entry.notBefore - AROUND_HOST_STEP, end: entry.notBefore + AROUND_HOST_STEP });
  }

  /** Shows a loop's first pass, with a track that works in it. */
  openLoop(loop) {
    this.sought = loop.busiestEntry === null ? undefined : trackBusyIn(entries[loop.busiestEntry]);
    this.frame(loop);
  }

  /** Shows a stretch, with a margin that is a share of its length. */
  frame({ start, end }, margin = 0.03) {
    this.moveTo(start - margin * (end - start), (1 + 2 * margin) * (end - start));
  }

  moveTo(start, wanted) {
    const length = Math.min(Math.max(wanted, SHORTEST_VIEW, start * 1e-12), WHOLE.end);
    const first = clamp(start, 0, WHOLE.end - length);
    this.view = { start: first, end: first + length };
    this.draw();
  }

  get length() {
    return this.view.end - this.view.start;
  }

  /** What is at `anchor`, from 0 to 1 across the view, stays there. */
  zoom(factor, anchor = 0.5) {
    this.moveTo(this.view.start + anchor * this.length * (1 - 1 / factor), this.length / factor);
  }

  pan(share) {
    this.moveTo(this.view.start + share * this.length, this.length);
  }

  lanes() {
    // A tile that is not in use still takes part in every exchange.
    const chosen = trackOf(this.tile) ?? { name: `tile ${this.tile}`, tiles: [this.tile] };
    const shown = new Set([...tracks.slice(0, this.shown), chosen, this.sought ?? chosen]);
    return [...shown].map((track) => {
      const others = track.tiles.length > 1 ? ` +${track.tiles.length - 1}` : "";
      const name = track === chosen ? `▶ tile ${this.tile}${others}` : track === tracks[0] ? `tile ${track.tiles[0]}${others}` : track.name;
      return { track, isMarked: track === chosen, name: track === tracks[0] ? `${name} (busiest)` : name };
    });
  }

  draw() {
    this.blocks = drawLanes(this.svg, this.lanes(), this.view, this.found);
    const last = this.view.end === WHOLE.end ? totalCycles : this.view.end;
    byId("view").textContent = `Cycles ${grouped(this.view.start)} to ${grouped(last)}`;
    byId("more-tracks").hidden = tracks.length <= this.shown;
    byId("more-tracks").textContent = `More tracks (${this.shown} of ${grouped(tracks.length)})`;
  }

  listenToControls() {
    byId("zoom-in").addEventListener("click", () => this.zoom(2));
    byId("zoom-out").addEventListener("click", () => this.zoom(1 / 2));
    byId("zoom-all").addEventListener("click", () => this.frame(WHOLE));
    byId("more-tracks").addEventListener("click", () => {
      this.shown += 2 * FIRST_TRACKS;
      this.draw();
    });

    // Each loop is listed once, and opens at its first fold.
    const listed = [...new Map(loops.rows.toReversed().map((loop) => [loop.id, loop])).values()].sort((a, b) => a.id - b.id);
    const menu = byId("loops");
    menu.hidden = listed.length === 0;
    add(menu, "option", {}, "Open a loop…");
    for (const loop of listed.slice(0, MOST_LISTED_LOOPS)) add(menu, "option", {}, `${loop.label}, ${grouped(loop.passes)} pass${Number(loop.passes) === 1 ? "" : "es"}`);
    if (listed.length > MOST_LISTED_LOOPS || loops.cut) add(menu, "option", { disabled: "" }, "Click the later ones in the timeline");
    menu.addEventListener("change", () => (menu.selectedIndex ? this.openLoop(listed[menu.selectedIndex - 1]) : this.frame(WHOLE)));

    const notes = ["Tiles that do the same things at the same times share a track, and steps too short to see share a block."];
    if (listed.length) notes.push("Only the first pass of a loop is drawn, and the others are folded.");
    if (isCut) notes.push("The run is too long to draw whole, so its end is folded too.");
    byId("folds").textContent = notes.join(" ");
  }

  listenToKeys() {
    const zoomIn = () => this.zoom(2);
    const zoomOut = () => this.zoom(1 / 2);
    const actions = {
      ArrowUp: zoomIn, Enter: zoomIn, "+": zoomIn, "=": zoomIn, ArrowDown: zoomOut, "-": zoomOut,
      ArrowLeft: () => this.pan(-0.25), ArrowRight: () => this.pan(0.25), Home: () => this.frame(WHOLE),
    };
    this.svg.addEventListener("keydown", (event) => {
      if (!(event.key in actions) || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      actions[event.key]();
    });
  }

  listenToPointer() {
    const { svg } = this;
    const across = (event) => (pointerX(svg, event) - LANES_LEFT) / (svg.viewBox.baseVal.width - LANES_LEFT);
    svg.addEventListener("wheel", (event) => {
      if (event.ctrlKey || event.metaKey) this.zoom(2 ** clamp(-event.deltaY / 100, -1, 1), clamp(across(event), 0, 1));
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX / 1000);
      else return;
      event.preventDefault();
    });

    let press;
    svg.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      press = { x: event.clientX, across: across(event), start: this.view.start, block: this.blocks.get(event.target) };
      svg.setPointerCapture(event.pointerId);
    });
    svg.addEventListener("pointermove", (event) => {
      if (!press) return;
      press.isDrag ||= Math.abs(event.clientX - press.x) > CLICK_PIXELS;
      if (press.isDrag) this.moveTo(press.start + (press.across - across(event)) * this.length, this.length);
    });
    svg.addEventListener("pointerup", () => {
      if (press?.block && !press.isDrag) this.open(press.block);
    });
    svg.addEventListener("lostpointercapture", () => (press = undefined));
  }

  /** A loop opens into its first pass, and any other block fills a third of the view. */
  open(block) {
    const [loop] = block.count === 1 ? loopsOf(block.entry) : [];
    if (loop) this.openLoop(loop);
    else this.frame(block, 1);
  }
}
