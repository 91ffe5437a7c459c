// The pages of JAX models, which models.py writes.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { blocks, folder, grouped, number, open, press, quartile, rows, text, texts, view } from "./browser.js";

const source = new URL("models.py", import.meta.url).pathname;
execFileSync(process.env.PYTHON, [source, folder]);
const lineOf = (words) => `models.py:${readFileSync(source, "utf8").split("\n").findIndex((line) => line.includes(words)) + 1}`;
const report = (name) => JSON.parse(readFileSync(join(folder, `${name}.json`), "utf8"));
const show = (name, options) => open(join(folder, `${name}.html`), options);

async function compare(before, after) {
  const printed = quartile("compare", `${before}.json`, `${after}.json`, "--html", "change.html");
  const page = await show("change");
  const verdict = await page.$eval(".verdict", (line) => [line.textContent, line.classList[1]]);
  assert.equal(printed.split("\n")[0], verdict[0]);
  return { page, verdict, printed };
}

async function choose(page, position) {
  await page.$eval("#fold-steps", (box) => box.checked && box.click());
  await page.$eval("#steps input[type=search]", (filter, value) => Object.assign(filter, { value }).dispatchEvent(new Event("input")), `step ${position}`);
  await press(page, "#steps tbody", position);
  return text(page, "#found");
}

async function openLoop(page, index) {
  await page.select("#loops", await page.$eval(`#loops option:nth-child(${index + 2})`, (option) => option.value));
  return (await texts(page, "#lanes rect[class]:not(.chosen)")).join("\n");
}

test("the line that fills a tile is blamed, with a table and a link to its step", async () => {
  const page = await show("too_large");
  assert.match(await text(page, "#verdict"), new RegExp(`led by x at \\S*${lineOf("# the cause")},`));
  assert.match(await text(page, "#out-of-memory p"), /^Out of memory: tile \d+ needs 7\d\d,\d\d\d bytes, [^`]*short\.$/);
  const [first] = await rows(page, "#out-of-memory");
  assert.ok(first.value === "x" && first.line.endsWith(lineOf("# the cause")) && number(first.bytes) > 700_000);
  await press(page, "#out-of-memory tbody", first.step);
  assert.ok((await text(page, "#moment")).includes(`${first.step} (load -> x at`));
  assert.equal(await page.evaluate(() => document.activeElement.id), "live");
});

test("attention blames its scores, and a lookup its table", async () => {
  assert.match(await text(await show("attention"), "#verdict"), /led by (scores|weights) at/);
  const page = await show("lookup");
  assert.match(await text(page, "#verdict"), new RegExp(`led by table at \\S*${lineOf("# the lookup")},`));
  assert.equal((await rows(page, "#memory"))[0].value, "table\nresident");
});

test("a new host step is said first, is no gain, and passes any limit", async () => {
  const { page, verdict } = await compare("on_tiles", "on_host");
  assert.ok(report("on_host").cycles.total < report("on_tiles").cycles.total);
  assert.match(verdict.join(), /^The times cannot be compared, as it has 1 new step on the host.*,bad$/);
  assert.deepEqual(await texts(page, ".good"), []);
  const limited = spawnSync(process.env.QUARTILE, ["compare", "on_tiles.json", "on_host.json", "--max-growth", "1000"], { cwd: folder });
  assert.equal(limited.status, 1);
});

test("a comment at the top of a file changes nothing", async () => {
  assert.notDeepEqual(report("plain").groups.by_source, report("commented").groups.by_source);
  const { page, verdict } = await compare("plain", "commented");
  assert.deepEqual([verdict, await texts(page, "h2")], [["Both fit", "good"], ["Totals"]]);
});

test("a much slower version says so first", async () => {
  const times = Math.round(report("slow").cycles.total / report("on_tiles").cycles.total);
  assert.deepEqual((await compare("on_tiles", "slow")).verdict, [`On the chip it is ${times} times as slow. Both fit`, "bad"]);
});

test("a scope has the total of those within it, wherever it is shown", async () => {
  const layers = (name) => report(name).groups.by_scope.filter((scope) => scope.name.startsWith("encoder/")).reduce((sum, scope) => sum + scope.cycles, 0);
  const page = await show("encoder");
  await page.type("#groups input[type=search]", "encoder");
  const [first] = await rows(page, "#groups");
  assert.deepEqual([first.name, number(first.cycles)], ["encoder", layers("encoder")]);

  const comparison = await compare("encoder", "wider");
  const [changed] = await rows(comparison.page, "section:nth-of-type(2)");
  assert.deepEqual([changed.name, number(changed.before), number(changed.after)], ["encoder", layers("encoder"), layers("wider")]);
  assert.deepEqual(Object.keys(changed).slice(3), ["change", "% change", "change in bytes sent"]);
});

test("totals stay whole where lists are cut", async () => {
  const [page, { cycles, groups }] = [await show("deep"), report("deep")];
  const [model] = await rows(page, "#groups");
  assert.ok(model.name.endsWith("model") && model.share === "100.0%");
  const [alike] = await rows(page, "#steps");
  assert.match(await text(page, "#steps output"), /no room for/);
  assert.deepEqual([number(alike.runs), number(alike.cycles)], [36_000, cycles.total]);

  await page.type("#groups input[type=search]", "model/layer59");
  await press(page, "#groups tbody", "layer59");
  const last = groups.scope_totals.find((scope) => scope.name === "model/layer59");
  assert.ok((await text(page, "#steps output")).startsWith(`In all, model/layer59 takes ${grouped(last.cycles)} cycles`));
});

test("the filter `step 61` is that step alone", async () => {
  const page = await show("deep");
  await page.click("#fold-steps");
  await page.type("#steps input[type=search]", "step 61");
  assert.deepEqual((await rows(page, "#steps")).map((line) => line.step), ["61"]);
});

test("the timeline goes to each step that shares an exchange", async () => {
  const page = await show("product");
  const notes = [];
  for (const step of report("product").steps.filter((each) => each.bytes_sent > 0)) {
    notes.push(await choose(page, step.step));
    assert.ok((await page.$("#lanes .chosen")) && (await view(page))[1] > 0);
  }
  assert.ok(notes.filter((note) => note.includes("shares the marked exchange")).length >= 2, notes.join());
});

test("the timeline goes to a step of later passes, and to one on the host", async () => {
  const page = await show("run");
  const later = report("run").steps.find((step) => step.title.startsWith("abs"));
  assert.match(await choose(page, later.step), /runs only in passes that are folded/);
  assert.ok(await page.$("#lanes .chosen"));

  const hosted = await show("on_host");
  assert.match(await choose(hosted, report("on_host").steps.find((step) => step.vertex === "host").step), /its time is not counted/);
  assert.equal((await rows(hosted, "#steps"))[0].cycles, "not counted");
  assert.ok((await view(hosted))[1] < report("on_host").cycles.total);
});

test("the memory chart is reached by Tab, and its arrows list the values at the overflow", async () => {
  const page = await show("attention");
  await page.focus("#to-overflow");
  for (const key of ["Tab", "Home"]) await page.keyboard.press(key);
  for (let presses = 0; presses < 240 && !(await text(page, "#moment")).startsWith("Where it overflows"); presses++) await page.keyboard.press("ArrowRight");
  assert.ok((await text(page, "#moment")).startsWith(`Where it overflows, in step ${report("attention").memory.overflow_step} `));
  assert.ok((await rows(page, "#memory")).some((line) => line.value === "scores"));
});

test("every column of the memory chart names its step", async () => {
  const tips = await texts(await show("encoder"), "#live g rect");
  assert.ok(tips.every((tip) => /bytes at step \d/.test(tip)) && tips.some((tip) => tip.includes("(constant ")));
});

for (const [name, passes] of [["foreseen", "1 pass"], ["run", "10 passes"]]) {
  test(`a while loop of ${passes} opens into its condition and its body`, async () => {
    const page = await show(name);
    assert.ok((await text(page, "#loops option:nth-child(2)")).endsWith(passes));
    assert.equal((await blocks(page)).some((block) => block.kind === "folded"), name === "run");
    const tips = await openLoop(page, 0);
    assert.ok(/compute: step \d+\.condition/.test(tips) && /compute: step \d+\.body/.test(tips), tips);
  });
}

test("loops that run side by side keep their own names and counts", async () => {
  const page = await show("two_loops");
  const loops = (await texts(page, "#loops option")).slice(1).map((option) => /^step (\d+) .*, (\d+) passes$/.exec(option));
  assert.deepEqual(loops.map((loop) => loop[2]), ["3", "100"]);
  assert.ok((await blocks(page)).some((block) => block.tip.startsWith(`folded: passes 5 to 100 of step ${loops[1][1]} `)));
  for (const [index, loop] of loops.entries()) assert.ok((await openLoop(page, index)).includes(`compute: step ${loop[1]}.`));
});

test("steps and values have the user's names, and vertices their full ones on request", async () => {
  for (const name of ["encoder", "run", "slow"]) {
    const { steps, memory, implicit_moves: moves } = report(name);
    const names = [...steps.map((step) => step.title), ...memory.values_at_peak.map((value) => value.name), ...moves.map((move) => move.value)];
    assert.deepEqual(names.filter((shown) => /%|\w\.\d|unnamed|^a value|tile_/.test(shown)), []);
  }
  const page = await show("encoder", { width: 1024 });
  const vertices = async () => (await rows(page, "#steps")).map((line) => line.what).join();
  assert.doesNotMatch(await vertices(), /::|in0/);
  await page.click("#full-names");
  assert.match(await vertices(), /poplin::/);
  assert.equal(await page.$eval("#steps td:nth-child(2)", (cell) => getComputedStyle(cell).overflowWrap), "normal");
});

test("in the dark, at 1024 pixels, the marks of a program that does not fit stand out", async () => {
  const page = await show("attention", { width: 1024, theme: "dark" });
  const { fills, marks, page: background, lefts } = await page.evaluate(() => ({
    fills: [...document.querySelectorAll("#memory-map [data-tile]")].map((cell) => getComputedStyle(cell).fill),
    marks: [["#memory-map .chosen", "stroke"], ["#memory-map .fullest", "fill"], ["#live .capacity", "stroke"]].map(([mark, part]) => getComputedStyle(document.querySelector(mark))[part]),
    page: getComputedStyle(document.querySelector("#live .halo")).stroke,
    lefts: [...document.querySelectorAll("#live text")].map((label) => label.getBBox().x),
  }));
  const darkest = (colour) => Math.min(...colour.match(/\d+/g).map(Number));
  assert.ok(new Set(fills).size > 2 && marks.every((mark) => darkest(mark) > 200) && darkest(background) < 40);
  assert.ok(lefts.every((left) => left >= 0));
});

test("Up in the heat map's top row stays where it is", async () => {
  const page = await show("product");
  await page.$eval("#memory-map svg", (map) => map.focus());
  for (const key of ["Home", "ArrowRight", "ArrowRight", "ArrowUp"]) await page.keyboard.press(key);
  assert.match(await text(page, "#memory-map .note"), /^tile 2:/);
});

test("the lines of a C++ vertex are ranked", async () => {
  assert.equal((await rows(await show("cpp"), "#counted"))[0].line, "twice.cpp:6\nTwice");
});
