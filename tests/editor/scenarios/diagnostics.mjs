import assert from "node:assert/strict";
import { DISCARDED_RESULT } from "../driver/fixtures.mjs";
import { scenario } from "../driver/shared.mjs";
import { until } from "../driver/until.mjs";
import { squiggles, untilCount } from "../driver/window.mjs";

scenario("a diagnostic's code opens the rule's page, with no network", async (window) => {
  const hover = await window.hover(squiggles(await window.open("linked.py", DISCARDED_RESULT)));
  await hover.getByText("GP101", { exact: true }).click();
  const isShownIn = (frame) =>
    frame
      .locator("h1", { hasText: "GP101 discarded-result" })
      .count()
      .catch(() => 0);
  await until("the rendered page", async () => (await Promise.all(window.page.frames().map(isShownIn))).some(Boolean));
  await window.screenshot("rule");
});

scenario("a diagnostic can be suppressed on its line", async (window) => {
  const found = squiggles(await window.open("suppressed.py", DISCARDED_RESULT));
  await window.quickFix(found, "Suppress GP101 on this line");
  await untilCount(found, 0);
  assert.equal(await window.save("suppressed.py"), DISCARDED_RESULT.replace("(9)", "(9)  # noqa: GP101"));
});
