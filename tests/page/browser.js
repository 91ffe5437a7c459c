// Writes reports with the command, and opens them in Chromium.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach } from "node:test";
import { pathToFileURL } from "node:url";
import puppeteer from "puppeteer-core";

export const folder = mkdtempSync(join(tmpdir(), "quartile-page-"));
const browser = await puppeteer.launch({
  executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-quic", ...(process.getuid() === 0 ? ["--no-sandbox"] : [])],
  pipe: true,
});
const errors = [];
afterEach(() => assert.deepEqual(errors.splice(0), []));
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

export function quartile(...words) {
  const done = spawnSync(process.env.QUARTILE, words, { cwd: folder, encoding: "utf8" });
  assert.ok(done.status < 2, done.stderr);
  return done.stdout;
}

/** The page's path, the JSON and the summary of a program, or of a program file. */
export function check(name, program) {
  const file = typeof program === "string" ? program : `${name}.json`;
  if (file !== program) writeFileSync(join(folder, file), JSON.stringify(program));
  const summary = quartile("check", file, "--html", `${name}.html`, "--report", `${name}.report.json`);
  const report = JSON.parse(readFileSync(join(folder, `${name}.report.json`), "utf8"));
  return { path: join(folder, `${name}.html`), report, summary };
}

export async function open(path, { width = 1280, theme = "light" } = {}) {
  const page = await browser.newPage();
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("request", (request) => request.url().startsWith("file:") || errors.push(`a request for ${request.url()}`));
  await page.setViewport({ width, height: 900 });
  await page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: theme }]);
  await page.goto(pathToFileURL(path).href);
  return page;
}

export const texts = (page, selector) => page.$$eval(selector, (all) => all.map((element) => element.textContent));
export const text = async (page, selector) => (await texts(page, selector))[0];
export const number = (figure) => Number(figure.replaceAll(",", ""));
export const grouped = (figure) => figure.toLocaleString("en-US");
export const press = (page, within, label) => page.click(`${within} button::-p-text(${JSON.stringify(label)})`);

/** The rows of a section's table, as objects keyed by heading. */
export const rows = (page, section) =>
  page.$eval(`${section} table`, (table) => {
    const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
    return [...table.tBodies[0].rows].map((row) => Object.fromEntries([...row.cells].map((cell, index) => [headings[index], cell.innerText.trim()])));
  });

/** The first and last cycle that the timeline shows. */
export const view = async (page) => (await text(page, "#view")).match(/[\d,]+/g).map(number);

/** What is drawn in one lane of the timeline, over its background of waiting. */
export const blocks = (page, lane = 1) =>
  page.$$eval(`#lanes .lane:nth-of-type(${lane}) rect[class]:not(.chosen)`, (all) =>
    all.map((rect) => ({ kind: rect.classList[0], tip: rect.textContent, x: rect.x.baseVal.value, width: rect.width.baseVal.value })),
  );
