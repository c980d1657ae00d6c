import { annotated } from "../driver/annotations.mjs";
import { scenario } from "../driver/shared.mjs";
import { squiggles, untilCount } from "../driver/window.mjs";

async function openWalkthrough(window) {
  await window.command("Welcome: Open Walkthrough...");
  await window.page.locator(".quick-input-list").getByText("Get started with gradpath").click();
}

scenario("the walkthrough opens an untitled example, which is checked", async (window) => {
  await openWalkthrough(window);
  const button = window.page.getByRole("button", { name: "Open an Example" });
  await button.waitFor();
  await window.screenshot("walkthrough");
  await button.click();

  await untilCount(squiggles(window.page.locator('.monaco-editor[data-uri^="untitled:"]')), 2);
  await window.command("View: Revert and Close Editor");
});

for (const [step, title, shown] of [
  ["Ask why", "Ask Why in the Example", (window) => window.page.locator(".tab", { hasText: "canvas" }).waitFor()],
  ["Trace a real run", "Trace the Example", (_, editor) => annotated(editor, "canvas = ", /^no gradient$/)],
]) {
  scenario(`the walkthrough's step "${step}" shows itself on the example`, async (window) => {
    await openWalkthrough(window);
    await window.page.locator(".getting-started-step", { hasText: step }).click();
    await window.page.getByRole("button", { name: title }).click();
    const editor = window.page.locator('.monaco-editor[data-uri^="untitled:"]');
    await shown(window, editor);
    await window.screenshot(`walkthrough ${step}`);
    await editor.locator(".view-line").first().click();
    await window.command("View: Revert and Close Editor");
  });
}
