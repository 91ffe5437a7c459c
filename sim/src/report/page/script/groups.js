// Where the time went: by scope, as a tree, and by source line and vertex.
import { add, button, byId, grouped, plus, sum } from "./dom.js";
import { groupsBy, totalCycles } from "./data.js";
import { Table, numbers, shares } from "./table.js";

const GROUPINGS = { scope: "By scope", source: "By source line", vertex: "By vertex" };
const TOTALS = ["runs", "cycles", "sent", "flops"];

const branch = (label, name, depth) => ({ label, name, depth, parts: new Map(), runs: 0, cycles: 0, sent: 0, flops: 0 });

/** Each scope includes those within it. Its own steps are one more part, so that the parts add up. */
function scopeTree(groups) {
  const root = branch("", "", -1);
  for (const group of groups) {
    let node = root;
    group.name.split("/").forEach((label, depth) => {
      if (!node.parts.has(label)) node.parts.set(label, branch(label, depth ? `${node.name}/${label}` : label, depth));
      node = node.parts.get(label);
      for (const key of TOTALS) node[key] = plus(node[key], group[key]);
    });
    node.own = group;
  }
  return [...root.parts.values()];
}

function partsOf(node) {
  if (!node.parts?.size) return [];
  const own = node.own ? [{ ...node.own, label: "(its own steps)", depth: node.depth + 1 }] : [];
  return [...node.parts.values(), ...own];
}

/** The line that stands for the groups that the page has no room for. */
function remainder({ rows, cut }) {
  const cycles = BigInt(totalCycles) - BigInt(sum(rows, (group) => group.cycles));
  return cut ? [{ label: `(${grouped(cut)} more)`, name: "", cycles, isRemainder: true }] : [];
}

export function showGroups(narrowSteps) {
  let grouping;
  const opened = new Set();

  function showStepsOf(group) {
    const key = grouping;
    const isInside = (step) => group.parts && step.scope.startsWith(`${group.name}/`);
    narrowSteps(group.name, (step) => (step[key] || `(no ${key})`) === group.name || isInside(step));
  }

  function toggle(node) {
    if (!opened.delete(node)) opened.add(node);
    table.limit += partsOf(node).length;
    table.draw();
    node.toggle.focus();
  }

  function drawName(cell, group) {
    cell.style.paddingLeft = `${7 + 18 * (group.depth ?? 0)}px`;
    if (partsOf(group).length) {
      const attributes = { "aria-expanded": opened.has(group), "aria-label": `Parts of ${group.name}` };
      group.toggle = button(cell, opened.has(group) ? "▾" : "▸", () => toggle(group), attributes);
    } else if (grouping === "scope") {
      add(cell, "span", { style: "margin-left: 1.3em" });
    }
    if (group.isRemainder) cell.append(group.label);
    else button(cell, group.label ?? group.name, () => showStepsOf(group));
  }

  const optional = (heading, key) => ({
    ...numbers(heading, (group) => group[key] ?? 0),
    draw: (cell, group) => cell.append(group.isRemainder ? "" : grouped(group[key])),
  });
  const cycles = (group) => group.cycles;
  const name = { heading: "name", value: (group) => group.name, text: (group) => group.name, draw: drawName };
  const columns = [name, numbers("cycles", cycles), shares("share", cycles, totalCycles), optional("runs", "runs"), optional("bytes sent", "sent"), optional("FLOP", "flops")];

  let top = [];
  function arrange(sort, matches) {
    const withParts = (node) => [node, ...(opened.has(node) ? sort(partsOf(node)).flatMap(withParts) : [])];
    return table.filter.value ? sort(table.rows.filter(matches)) : sort(top).flatMap(withParts);
  }
  const table = new Table(byId("groups"), { noun: "group", columns, sortBy: "cycles", arrange });

  const buttons = new Map(Object.entries(GROUPINGS).map(([key, text]) => [key, button(byId("grouping"), text, () => choose(key))]));
  function choose(key) {
    grouping = key;
    buttons.forEach((element, other) => element.setAttribute("aria-pressed", other === key));
    const groups = groupsBy(key);
    top = [...(key === "scope" ? scopeTree(groups.rows) : groups.rows), ...remainder(groups)];
    for (let level = top; level.length === 1; level = partsOf(level[0])) opened.add(level[0]);
    table.show(groups);
  }
  choose(Object.keys(GROUPINGS).find((key) => groupsBy(key).rows.length > 1) ?? "vertex");
}
