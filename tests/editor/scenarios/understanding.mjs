import assert from "node:assert/strict";
import { example, notebook } from "../driver/fixtures.mjs";
import { cursorAt, lensesInPlace, line, picture, putCursor, word } from "../driver/lenses.mjs";
import { scenario } from "../driver/shared.mjs";
import { untilCount } from "../driver/window.mjs";

scenario("hover says why a tensor gets no gradient, and a command draws the path", async (window) => {
  const editor = await window.open("explained.py", example("style_transfer.py"));
  await lensesInPlace(editor);
  const canvas = word(line(editor, "canvas = torch"), "canvas");
  const hover = await window.hover(canvas);
  await hover.getByText(/canvas is a leaf/).waitFor();
  assert.match(await hover.innerText(), /No gradient from the loss reaches it: encoder\(canvas\)\.data on line 23/);
  await window.screenshot("tensor-hover");

  await putCursor(window, canvas);
  await window.command("gradpath: Why Does This Get No Gradient?");
  await (await picture(window, "The gradient of canvas")).locator("a.severed", { hasText: ".data" }).click();
  await cursorAt(window, "Ln 23, Col 35");
  await window.screenshot("why");
});

scenario("code that looks like a link stays text in a hover", async (window) => {
  const text = 'import torch\nw = torch.ones(1, requires_grad=True)\nh = (w * len("`[a](command:b)")).detach()\n';
  const editor = await window.open("quoted.py", text);
  await lensesInPlace(editor);
  const hover = await window.hover(word(line(editor, "h = (w"), "h"));
  await hover.locator("code", { hasText: '"`[a](command:b)"' }).waitFor();
  assert.deepEqual(await hover.locator("a").allInnerTexts(), ["line 3"]);
});

scenario("a setting puts hints at deliberate cuts", async (window) => {
  const text = "import torch\nw = torch.ones(1, requires_grad=True)\nprint(w.sum().item())\n";
  const hinted = line(await window.open("hinted.py", text), "item() cuts graph");
  window.write(".vscode/settings.json", { "gradpath.cutHints": true });
  await hinted.waitFor();
  window.write(".vscode/settings.json", {});
  await untilCount(hinted, 0);
});

scenario("a notebook has the commands, and a hover leads to a cell by VS Code's number", async (window) => {
  const cells = ["import torch\nw = torch.ones(2, requires_grad=True)", "h = w * 2\nh.data.sum().backward()"];
  const content = notebook(...cells);
  content.cells.unshift({ cell_type: "markdown", id: "title", metadata: {}, source: "A title" });
  const editor = await window.open("numbered.ipynb", content);
  await lensesInPlace(editor);
  // The Markdown cell is the selected one, so no Python editor is active.
  await window.command("gradpath: Why Does This Get No Gradient?");
  await window.notification("No tensor or layer is known here").waitFor();

  const hover = await window.hover(word(line(editor, "w = torch"), "w"));
  await hover.locator("a", { hasText: "line 2 of cell 3" }).click();
  await editor.locator(".monaco-editor.focused .view-line", { hasText: "backward" }).waitFor();
  await window.page.locator(".statusbar-item", { hasText: "Cell 3 of 3" }).waitFor();
});
