import { DISCARDED_RESULT } from "../driver/fixtures.mjs";
import { scenario } from "../driver/shared.mjs";
import { squiggles, untilCount } from "../driver/window.mjs";

const LOSSES = "def error(x):\n    return x.data.square().mean()\n";
const TRAIN = `import torch
from losses import error
model = torch.nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(3):
    optimizer.zero_grad()
    error(model(torch.ones(2))).backward()
    optimizer.step()
`;
const LOST = TRAIN.replace("import torch", "import torch, zoo").replace("torch.nn.Linear", "zoo.Net");

scenario("a file is judged under closed callers, whose loops are counted, and the panel can widen", async (window) => {
  const { page } = window;
  window.write("wired/train.py", TRAIN);
  window.write("wired/finetune.py", LOST);
  window.write("wired/aside.py", DISCARDED_RESULT);
  await untilCount(squiggles(await window.open("wired/losses.py", LOSSES)), 1);

  await page.locator('[id="gradpath.gradpath.loops"]', { hasText: "1 of 2 loops followed" }).click();
  const lost = page.locator(".quick-input-list .monaco-list-row", { hasText: "Lost at wired/finetune.py" });
  await lost.waitFor();
  await window.screenshot("loops");
  await lost.click();
  await page.locator(".tab.active", { hasText: "finetune.py" }).waitFor();

  await window.command("View: Close All Editors");
  window.write(".vscode/settings.json", { "gradpath.diagnosticMode": "workspace" });
  await window.command("View: Focus Problems (Errors, Warnings, Infos)");
  await page.getByPlaceholder("Filter (e.g. text").fill("**/wired/aside.py");
  const problems = page.locator(".markers-panel .monaco-list-row", { hasText: /GP\d+/ });
  await untilCount(problems, 1);
  await problems.getByText("is thrown away").click();
  await squiggles(page.locator('.monaco-editor[data-uri$="/aside.py"]')).waitFor();
  await untilCount(problems, 1);
  await window.screenshot("workspace");

  await window.command("View: Close All Editors");
  window.write(".vscode/settings.json", {});
  await untilCount(problems, 0);
  await window.command("View: Hide Panel");
});
