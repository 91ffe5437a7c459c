// Where the time went: by scope, as a tree, and by source line and vertex.
import { add, button, byId, counted, grouped, sum, wrapping } from "./dom.js";
import { data, groupsBy, totalCycles, vertexName } from "./data.js";
import { Table, numbers, shares } from "./table.js";

const GROUPINGS = { scope: "By scope", source: "By source line", vertex: "By vertex" };
const TOTALS = ["runs", "cycles", "sent", "flops"];

const minus = (whole, parts, key) => BigInt(whole) - BigInt(sum(parts, (part) => part[key]));

/** Each scope has the total of all that is within it, and comes before its parts. */
function scopeTree(totals) {
  const nodes = new Map();
  const top = [];
  for (const total of totals) {
    const slash = total.name.lastIndexOf("/");
    const outer = slash < 0 ? undefined : nodes.get(total.name.slice(0, slash));
    const node = { ...total, label: outer ? total.name.slice(slash + 1) : total.name, depth: outer ? outer.depth + 1 : 0, parts: [] };
    nodes.set(total.name, node);
    (outer?.parts ?? top).push(node);
  }
  return top;
}

/** What its listed parts leave is one more part, so that they add up. */
function partsOf(node) {
  if (!node.parts?.length) return [];
  const rest = Object.fromEntries(TOTALS.map((key) => [key, minus(node[key], node.parts, key)]));
  const label = data.groups.scope.cut ? "(its own steps, and smaller parts)" : "(its own steps)";
  return rest.runs > 0 ? [...node.parts, { ...rest, label, name: node.name, depth: node.depth + 1, isOwn: true }] : node.parts;
}

/** The line that stands for the groups that the page has no room for. */
function remainder(top, cut) {
  const cycles = minus(totalCycles, top, "cycles");
  return cut && cycles > 0 ? [{ label: "(the others)", name: "", cycles, isRemainder: true }] : [];
}

/** Whether a step, or any operation that is fused into it, is in a group. */
function isIn(group, key, step) {
  const family = step.vertex.split("<")[0];
  const members = [step, ...step.parts.map((part) => ({ ...part, vertex: `${family}: ${part.operation}` }))];
  const isInside = (member) => key === "scope" && !group.isOwn && member.scope.startsWith(`${group.name}/`);
  return members.some((member) => (member[key] || `(no ${key})`) === group.name || isInside(member));
}

export function showGroups(narrowSteps) {
  let grouping;
  const opened = new Set();

  function showStepsOf(group) {
    const key = grouping;
    const total = `In all, ${group.name} takes ${counted(group.cycles, "cycle")} on the critical path, in ${counted(group.runs, "run")}.`;
    narrowSteps(group.name, (step) => isIn(group, key, step), total);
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
    else wrapping(button(cell, "", () => showStepsOf(group)), group.label ?? (grouping === "vertex" ? vertexName(group.name) : group.name));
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
    const listed = key === "scope" ? scopeTree(groups.rows) : groups.rows;
    top = [...listed, ...remainder(listed, groups.cut)];
    for (let level = top; level.length === 1; level = partsOf(level[0])) opened.add(level[0]);
    table.show(groups);
  }
  byId("full-names").addEventListener("change", () => table.draw());
  choose(Object.keys(GROUPINGS).find((key) => groupsBy(key).rows.length > 1) ?? "vertex");
}
