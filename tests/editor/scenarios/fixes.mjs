import assert from "node:assert/strict";
import { DISCARDED_RESULT, example, notebook } from "../driver/fixtures.mjs";
import { lensesInPlace, line, word } from "../driver/lenses.mjs";
import { scenario } from "../driver/shared.mjs";
import { until } from "../driver/until.mjs";
import { squiggles, untilCount } from "../driver/window.mjs";

scenario("two quick fixes repair a file and change nothing else", async (window) => {
  const faulty = example("style_transfer.py");
  const editor = await window.open("style_transfer.py", faulty);
  const found = squiggles(editor);
  await lensesInPlace(editor);
  await untilCount(found, 2);
  const hover = await window.hover(word(line(editor, "loss = F.mse_loss"), "canvas"));
  await hover.getByText(/Quick Fix/).waitFor();
  assert.match(await hover.innerText(), /`canvas` gets no gradient.*GP201.*style_transfer\.py\(18, /s);
  await hover.getByText(/canvas is a leaf/).waitFor();
  // The README's picture.
  const editorArea = await window.page.locator(".part.editor").boundingBox();
  await window.screenshot("hover", { clip: { ...editorArea, height: 540 } });

  await window.quickFix(found.first(), "Assign the result to `G`");
  await untilCount(found, 1);
  await window.quickFix(found, "Remove `.data`");
  await untilCount(found, 0);

  const repaired = faulty.replace("G.div(n)", "G = G.div(n)").replace("(canvas).data", "(canvas)");
  assert.equal(await window.save("style_transfer.py"), repaired);
});

scenario("a fault is marked as it is typed, and fixed after an emoji", async (window) => {
  const found = squiggles(await window.open("typed.py", DISCARDED_RESULT));
  await untilCount(found, 1);
  await window.page.keyboard.press("Control+End");
  await window.page.keyboard.insertText('mood = "🙂"; G.mul(2)\nprint(G)\n');
  await untilCount(found, 2);

  await window.quickFix(found.last(), "Assign the result to `G`");
  await untilCount(found, 1);
  assert.equal(await window.save("typed.py"), `${DISCARDED_RESULT}mood = "🙂"; G = G.mul(2)\nprint(G)\n`);
});

scenario("a notebook's flow crosses cells, and a fix lands in its cell", async (window) => {
  const setup = "%matplotlib inline\nimport torch\nmodel = torch.nn.Linear(2, 1)\nx = torch.rand(4, 2)";
  const [forward, backward] = ["loss = model(x).data.square().mean()", "loss.backward()"];
  const editor = await window.open("cells.ipynb", notebook(setup, forward, backward));
  const found = squiggles(editor);
  await lensesInPlace(editor);
  await untilCount(found, 1);
  await window.screenshot("notebook");

  await window.quickFix(found, "Remove `.data`");
  await untilCount(found, 0);
  const sources = JSON.parse(await window.save("cells.ipynb")).cells.map((cell) => cell.source.join(""));
  assert.deepEqual(sources, [setup, "loss = model(x).square().mean()", backward]);
});

scenario("Fix All previews the fixes that change what the program computes", async (window) => {
  const found = squiggles(await window.open("previewed.py", DISCARDED_RESULT));
  await untilCount(found, 1);
  await window.command("Fix All");
  const preview = window.page.locator(".bulk-edit-panel");
  await preview.locator("input[type=checkbox]").first().check();
  await window.screenshot("fix-all");
  await preview.getByRole("button", { name: "Apply" }).click();
  await untilCount(found, 0);
  await window.page.keyboard.press("Control+S");
  await until("the fix on disk", () => window.read("previewed.py").includes("G = G.div(9)"));
});
