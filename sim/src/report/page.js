"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const report = data.report;
const byId = (id) => document.getElementById(id);
const grouped = (number) => number.toLocaleString("en-US");
const includes = (ranges, tile) => ranges.some(([first, last]) => first <= tile && tile <= last);
const WIDTH = 1120;
const PALETTE = ["#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377", "#ee9944", "#7766cc"];
const ACTIVITIES = { compute: "#4477aa", exchange: "#ee7733", waiting: "#e3e7ee", folded: "#9aa5b5" };

// Names from the program reach the page only through textContent.
function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function box(svg, x, y, width, height, fill, tip) {
  const rect = add(svg, "rect", { x, y, width, height, fill });
  add(rect, "title", {}, tip);
  return rect;
}

function cleared(id, width, height) {
  byId(id).replaceChildren();
  byId(id).setAttribute("viewBox", `0 0 ${width} ${height}`);
  return byId(id);
}

function legend(id, entries) {
  byId(id).replaceChildren();
  for (const [label, colour] of entries) {
    const entry = add(byId(id), "span");
    add(entry, "i", { style: `background:${colour}` });
    entry.append(label);
  }
}

// Returns a function that marks the chosen tile.
function heatMap(id, scaleId, key, unit, hue) {
  const [columns, cell] = [64, 10];
  const svg = cleared(id, columns * cell, Math.ceil(data.chipTiles / columns) * cell);
  const values = new Map(report.tiles.map((tile) => [tile.tile, tile[key]]));
  const most = Math.max(1, ...values.values());
  const corner = (tile) => [(tile % columns) * cell, Math.floor(tile / columns) * cell];
  for (let tile = 0; tile < data.chipTiles; tile++) {
    const value = values.get(tile) ?? 0;
    const overflows = key === "peak_bytes" && value > report.memory.tile_bytes;
    const fill = overflows ? "#b3261e" : value ? `hsl(${hue} 65% ${86 - (56 * value) / most}%)` : "#f0f2f5";
    box(svg, ...corner(tile), cell - 1, cell - 1, fill, `tile ${tile}: ${grouped(value)} ${unit}`).onclick = () => choose(tile);
  }
  byId(scaleId).textContent = `${columns} tiles to a row, by number. The darkest is ${grouped(most)} ${unit}; grey is unused.`;
  const marker = add(svg, "rect", { class: "chosen", width: cell - 1, height: cell - 1 });
  return (tile) => corner(tile).forEach((value, axis) => marker.setAttribute("xy"[axis], value));
}

function liveMemory(tile) {
  const [left, height] = [70, 150];
  const svg = cleared("live", WIDTH, height + 28);
  const values = data.values.filter((value) => includes(value[4], tile)).map(([name, bytes, birth, death]) => ({ name, bytes, birth, death }));
  values.sort((a, b) => b.death - b.birth - (a.death - a.birth));
  // One column for each time that the tile's contents change. Past a few hundred, the fullest of each run.
  const changes = new Map();
  for (const { bytes, birth, death } of values) {
    changes.set(birth, (changes.get(birth) ?? 0) + bytes).set(death, (changes.get(death) ?? 0) - bytes);
  }
  let live = 0;
  const moments = [...changes.keys()].sort((a, b) => a - b).slice(0, -1).map((tick) => ({ tick, bytes: (live += changes.get(tick)) }));
  const run = Math.ceil(moments.length / 200);
  const fullest = (list) => list.reduce((best, moment) => (moment.bytes > best.bytes ? moment : best));
  const columns = Array.from({ length: run && Math.ceil(moments.length / run) }, (_, i) => fullest(moments.slice(i * run, (i + 1) * run)));
  if (!columns.length) return legend("owners", [["This tile holds nothing.", "none"]]);

  const peak = fullest(columns);
  const liveAt = (tick) => values.filter((value) => value.birth <= tick && tick < value.death);
  const owners = liveAt(peak.tick).sort((a, b) => b.bytes - a.bytes).slice(0, PALETTE.length);
  const colour = (value) => PALETTE[owners.indexOf(value)] ?? "#b8c2d0";
  const width = (WIDTH - left) / columns.length;
  const label = (tick) => data.labels[data.ticks[tick]] ?? "";
  columns.forEach(({ tick }, column) => {
    const stack = liveAt(tick);
    const shown = stack.filter((value) => owners.includes(value) || value.bytes > peak.bytes / 60);
    const small = stack.filter((value) => !shown.includes(value));
    if (small.length) shown.push({ name: `${small.length} small values`, bytes: small.reduce((sum, value) => sum + value.bytes, 0) });
    let y = height + 8;
    for (const value of shown) {
      const size = (height * value.bytes) / peak.bytes;
      box(svg, left + column * width, (y -= size), width * 0.96, Math.max(size - 0.6, 0.4), colour(value), `${value.name}: ${grouped(value.bytes)} bytes at ${label(tick)}`);
    }
  });
  add(svg, "text", { x: left - 6, y: 16, "text-anchor": "end" }, `${grouped(peak.bytes)} B`);
  add(svg, "text", { x: left - 6, y: height + 8, "text-anchor": "end" }, "0");
  add(svg, "text", { x: left, y: height + 24 }, label(columns[0].tick));
  add(svg, "text", { x: WIDTH, y: height + 24, "text-anchor": "end" }, label(columns.at(-1).tick));
  legend("owners", [[`At the peak, ${label(peak.tick)}:`, "none"], ...owners.map((value) => [`${value.name} ${grouped(value.bytes)} B`, colour(value)]), ["others", colour()]]);
}

// Maps cycles to [0, 1]. Stretches in which the tracks have only folded passes are drawn short.
function timeAxis(tracks) {
  const edges = new Map([[0, 0], [report.cycles.total, 0]]);
  for (const [activity, , start, end] of tracks.flatMap((track) => track.events)) {
    const weight = activity === "folded" ? 1 : 1e6;
    edges.set(start, (edges.get(start) ?? 0) + weight).set(end, (edges.get(end) ?? 0) - weight);
  }
  const times = [...edges.keys()].sort((a, b) => a - b);
  let open = 0;
  const stretches = times.slice(1).map((end, i) => ({ length: end - times[i], folded: (open += edges.get(times[i])) > 0 && open < 1e6 }));
  const unfolded = stretches.reduce((sum, stretch) => sum + (stretch.folded ? 0 : stretch.length), 0);
  let position = 0;
  const positions = new Map([[0, 0], ...stretches.map(({ length, folded }, i) => [times[i + 1], (position += folded ? Math.min(length, unfolded / 8) : length)])]);
  return (time) => positions.get(time) / (position || 1);
}

function timeline(tile) {
  const [left, lane] = [150, 20];
  const tracks = data.tracks.filter((track, index) => index < 8 || includes(track.tiles, tile));
  const svg = cleared("timeline", WIDTH, tracks.length * lane + 18);
  const axis = timeAxis(tracks);
  const x = (time) => left + (WIDTH - left) * axis(time);
  tracks.forEach((track, index) => {
    const y = index * lane;
    add(svg, "text", { x: left - 6, y: y + 13, "text-anchor": "end", "font-weight": includes(track.tiles, tile) ? "bold" : "normal" }, track.name);
    box(svg, left, y, WIDTH - left, lane - 3, ACTIVITIES.waiting, "waiting");
    for (const [activity, step, start, end] of track.events) {
      const width = x(end) - x(start);
      box(svg, x(start), y, width > 3 ? width - 0.7 : width, lane - 3, ACTIVITIES[activity], `${activity}, ${data.labels[step]}: cycles ${grouped(start)} to ${grouped(end)}`);
    }
  });
  add(svg, "text", { x: left, y: tracks.length * lane + 12 }, "0");
  add(svg, "text", { x: WIDTH, y: tracks.length * lane + 12, "text-anchor": "end" }, `${grouped(report.cycles.total)} cycles`);
  const hidden = data.tracks.length > tracks.length ? [`The busiest tracks and the chosen tile's are drawn, of ${data.tracks.length}.`] : [];
  byId("folds").textContent = [...data.notes.slice(-12), "Folded blocks are not to scale.", ...hidden].join(" ");
}

function table(id, rows, keys, firstKey) {
  let [sortKey, direction, limit] = [firstKey, -1, 100];
  const ordered = rows.map((row, order) => ({ ...row, order }));
  function draw() {
    const key = sortKey === "step" ? "order" : sortKey;
    ordered.sort((a, b) => direction * (a[key] < b[key] ? -1 : a[key] > b[key] ? 1 : 0) || a.order - b.order);
    byId(id).replaceChildren();
    if (!rows.length) return add(add(byId(id), "tr"), "td", {}, "None.");
    const kind = (name) => ({ class: typeof rows[0][name] === "number" ? "number" : "" });
    const head = add(byId(id), "tr");
    for (const name of keys) {
      const cell = add(head, "th", { ...kind(name), "aria-sort": name !== sortKey ? "none" : direction > 0 ? "ascending" : "descending" });
      add(cell, "button", {}, name.replaceAll("_", " ")).onclick = () => {
        [sortKey, direction] = [name, name === sortKey ? -direction : kind(name).class ? -1 : 1];
        draw();
      };
    }
    for (const row of ordered.slice(0, limit)) {
      const line = add(byId(id), "tr");
      for (const name of keys) add(line, "td", kind(name), kind(name).class ? grouped(row[name]) : row[name]);
    }
    if (rows.length > limit) {
      add(add(add(byId(id), "tr"), "td", { colspan: keys.length }), "button", {}, `Show more of the ${grouped(rows.length)} rows`).onclick = () => {
        limit *= 10;
        draw();
      };
    }
  }
  draw();
}

const markers = [
  heatMap("memory-map", "memory-scale", "peak_bytes", "bytes", 160),
  heatMap("cycle-map", "cycle-scale", "compute_cycles", "cycles", 215),
];

function choose(tile) {
  byId("tile").value = tile;
  markers.forEach((mark) => mark(tile));
  liveMemory(tile);
  timeline(tile);
}

const [verdict, ...summary] = data.summary.split("\n");
byId("verdict").textContent = verdict;
byId("verdict").className = report.fits ? "" : "fails";
byId("summary").textContent = summary.join("\n");
for (const problem of [report.out_of_memory ?? [], report.warnings.slice(0, 20)].flat()) add(byId("problems"), "li", {}, problem);
byId("tile").max = data.chipTiles - 1;
byId("tile").onchange = (event) => choose(Math.min(Math.max(Math.round(event.target.valueAsNumber) || 0, 0), data.chipTiles - 1));
legend("activities", Object.entries(ACTIVITIES));
table("steps", report.steps, ["step", "title", "runs", "cycles", "origin", "bytes_sent", "bytes_received", "bytes_copied"], "cycles");
table("moves", report.implicit_moves, ["step", "value", "cause", "exchanged", "bytes", "cycles"], "cycles");
choose(report.memory.peak_tile);
