import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { check, folder, grouped, open, quartile, rows, text } from "./browser.js";
import { layers } from "./programs.js";

test("a comparison gives both totals, and its long list opens", async () => {
  const [before, after] = [check("before", layers(8000)), check("after", layers(4000))];
  quartile("compare", "before.report.json", "after.report.json", "--html", "change.html");
  const page = await open(join(folder, "change.html"), { theme: "dark" });
  assert.equal(await page.title(), "From before.report.json to after.report.json · quartile");
  const [cycles] = await rows(page, "section");
  assert.deepEqual([cycles.before, cycles.after], [before, after].map(({ report }) => grouped(report.cycles.total)));

  // The forty layers, their attention scopes, and the model.
  assert.equal(await text(page, "summary"), "71 more");
  await page.click("summary");
  assert.ok((await rows(page, "details")).every((line) => line.name.startsWith("model") && line.change.startsWith("-")));
});
