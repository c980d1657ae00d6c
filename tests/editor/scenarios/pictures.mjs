import assert from "node:assert/strict";
import fs from "node:fs";
import { cursorAt, lens, picture } from "../driver/lenses.mjs";
import { scenario } from "../driver/shared.mjs";
import { until } from "../driver/until.mjs";
import { untilCount } from "../driver/window.mjs";

const program = (name) => fs.readFileSync(new URL(`../programs/${name}`, import.meta.url), "utf8");
const box = (page, name) => page.locator("a.box", { has: page.locator(`.name:text-is("${name}")`) });
const row = (page, name) => page.locator("tbody tr", { hasText: name });

/** Runs a program with one click, and hands its picture to the body, on a screen of 1280 by 720 with no side bar. */
function pictureScenario(title, name, body) {
  scenario(title, async (window) => {
    const size = window.page.viewportSize();
    await window.page.setViewportSize({ width: 1280, height: 720 });
    await window.command("View: Toggle Primary Side Bar Visibility");
    try {
      // How far `auto` gets depends on the machine's speed.
      window.write("pictured/pyproject.toml", "[tool.gradpath.run]\nsteps = 45\n");
      const editor = await window.open(`pictured/${name}`, program(name));
      await lens(editor, "Trace gradients").first().click();
      const page = await picture(window, name);
      await window.command("Notifications: Clear All Notifications");
      await body(page, window, editor);
    } finally {
      // A focused picture would take the keys.
      await window.page.locator(".editor-group-container .tab.active").first().click();
      await window.command("View: Toggle Primary Side Bar Visibility");
      await window.page.setViewportSize(size);
    }
  });
}

async function isInView(page, locator, pane = "#diagram") {
  const [inner, outer] = [await locator.boundingBox(), await page.locator(pane).boundingBox()];
  const fits = (start, size) =>
    inner[start] >= outer[start] && inner[start] + inner[size] <= outer[start] + outer[size];
  return fits("x", "width") && fits("y", "height");
}

async function tellsAtAGlance(page, sentence, cause, victim) {
  await page.locator("#sentence", { hasText: sentence }).waitFor();
  assert.equal(await page.locator("a.blamed .name").textContent(), cause);
  for (const name of [cause, victim]) await until(`${name} to be in view`, () => isInView(page, box(page, name)));
}

pictureScenario("the picture of a GPT shows one block for all, and can be explored", "gpt.py", async (page, window) => {
  await tellsAtAGlance(page, /line 18 .*qk and 5 more get no gradient/, "weights.detach()", "qk");
  assert.match(await page.locator("a.cut").textContent(), /no gradient, in all 6/);
  assert.equal(await page.locator("a.frame .name").textContent(), "blocks[0…5] ×6");
  assert.match(await page.locator("#legend").innerText(), /the cause\s+no gradient\s+gets gradient/);
  await untilCount(row(page, "qk").locator("rect"), 0);
  await untilCount(row(page, "head").locator("rect"), 6);
  await page.locator("a.blamed").click();
  await cursorAt(window, "Ln 18, Col 26");
  // The README's picture.
  await window.screenshot("run", { clip: await window.page.locator(".part.editor").boundingBox() });

  const { keyboard, mouse } = window.page;
  await page.getByRole("button", { name: "Show each block" }).click();
  await untilCount(page.locator("a.blamed"), 6);
  await keyboard.press("Space");
  await box(page, "blocks[0…5] ×6").filter({ hasText: "no gradient: 12 of 72" }).waitFor();
  await keyboard.press("ArrowDown");
  await keyboard.press("Enter");
  await cursorAt(window, "Ln 29,");

  await page.locator("#search").fill("blocks[4].mlp[2]");
  await until("the match to be in view", () => isInView(page, page.locator("a.match", { hasText: "mlp[2]" })));
  await page.getByRole("button", { name: "Reset" }).click();
  const before = await box(page, "qk").boundingBox();
  await mouse.move(before.x + 5, before.y + 5);
  await mouse.down();
  await mouse.move(before.x + 45, before.y + 5, { steps: 4 });
  await mouse.up();
  assert.ok(Math.abs((await box(page, "qk").boundingBox()).x - before.x - 40) < 3);
  await page.getByRole("button", { name: "Zoom in" }).click();
  assert.ok((await box(page, "qk").boundingBox()).width > before.width * 1.2);
});

pictureScenario("the picture of a detached head follows the next run", "resnet.py", async (page, window) => {
  await tellsAtAGlance(page, /line 22 — model.backbone gets no gradient/, "features.detach()", "backbone");
  await page.locator("a.blamed").click();
  await cursorAt(window, "Ln 22, Col 26");
  await window.screenshot("picture-resnet");
  await window.page.keyboard.press("Shift+End");
  await window.page.keyboard.insertText("features)");
  await window.page.keyboard.press("Control+Home");
  await window.page.locator(".tab", { hasText: "Out of date: Run of resnet.py" }).waitFor();
  await window.command("gradpath: Trace Gradients of the Function at the Cursor");
  await until("a healthy picture", async () => {
    const next = await picture(window, "resnet.py");
    return next
      .locator('body[data-verdict="healthy"]')
      .count()
      .catch(() => 0);
  });
  await untilCount(window.page.locator(".tab", { hasText: "Out of date" }), 0);
  await window.save("pictured/resnet.py");
});

pictureScenario("the picture of a starved adapter keeps what is frozen folded", "bert.py", async (page, window) => {
  await tellsAtAGlance(page, /line 13 .*no gradient/, "torch.no_grad()", "down");
  assert.deepEqual(await page.locator('a.frozen[aria-expanded="false"] .name').allTextContents(), [
    "embeddings",
    "base",
  ]);
  assert.match(await page.locator("a.harmed").textContent(), /pooler.*unused/s);
  await window.screenshot("picture-bert");
});

pictureScenario("the picture of a NaN shows its operation and its step", "nan.py", async (page, window) => {
  await tellsAtAGlance(page, /line 14 .*not finite at step 40/, "torch.sqrt(error)", "model[0]");
  const first = row(page, "model[0]").locator(".gradients .nonfinite").first();
  assert.equal(await first.textContent(), "Step 40: NaN");
  assert.ok(await isInView(page, first, "#chart"));
  await window.screenshot("picture-nan");
});
