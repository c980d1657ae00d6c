import assert from "node:assert/strict";
import { annotated, annotationOf, gutterMarks } from "../driver/annotations.mjs";
import { cursorAt, lens } from "../driver/lenses.mjs";
import { scenario } from "../driver/shared.mjs";
import { until } from "../driver/until.mjs";

const MODEL = `import torch
from torch import nn
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Linear(4, 8)
        self.gate = nn.Parameter(torch.zeros(8))
        self.head = nn.Linear(8, 3)
    def forward(self, x):
        h = self.stem(x).relu()
        mask = (self.gate > 0).float()
        return self.head(h * mask + h)
net = Net()
optimizer = torch.optim.Adam(net.parameters())
for step in range(3):
    x, y = torch.randn(5, 4), torch.randint(3, (5,))
    optimizer.zero_grad()
    out = net(x)
    loss = nn.functional.cross_entropy(out, y)
    loss.backward()
    optimizer.step()
    accuracy = (out.argmax(1) == y).float().mean()
`;

scenario("a run marks the cause and its victim, and leaves healthy lines quiet", async (window) => {
  // The picture would push the annotations out of sight.
  window.write(".vscode/settings.json", { "gradpath.openPicture": false });
  const editor = await window.open("annotated.py", MODEL);
  // The pointer may rest on a tab, whose tooltip would cover the lens.
  await window.page.mouse.move(0, 0, { steps: 3 });
  await lens(editor, "Trace gradients in this script").click();
  const cause = await annotated(editor, "mask = (", /^net.gate gets no gradient$/);
  const victim = await annotated(editor, "torch.zeros(8)", /^no gradient$/);
  const healthy = await annotated(editor, "nn.Linear(4, 8)", /^gradient [\d.]+$/);
  const meant = await annotated(editor, "accuracy = ", /^no gradient$/);
  assert.equal(new Set([cause.color, victim.color, healthy.color]).size, 3);
  assert.equal(meant.color, healthy.color);
  assert.equal(await annotationOf(editor, "x, y = "), null);
  assert.deepEqual([await gutterMarks(editor, "cause"), await gutterMarks(editor, "victim")], [1, 2]);

  await lens(editor, "✖ line 11: net.gate gets no gradient").click();
  await cursorAt(window, "Ln 11, Col 17");
  await window.page.keyboard.press("Control+Home");
  await cursorAt(window, "Ln 1, Col 1");

  const hover = await window.hover(victim);
  await hover.getByText(/In the last run, net.gate got no gradient/).waitFor();
  await window.screenshot("annotations");
  await hover.locator("a", { hasText: "line 11" }).click();
  await cursorAt(window, "Ln 11, Col 17");

  await window.page.keyboard.press("End");
  await window.page.keyboard.insertText("  # noqa: non-differentiable");
  await until("the marks to go", async () => (await gutterMarks(editor, "victim")) === 0);
  assert.equal((await annotated(editor, "torch.zeros(8)", /^no gradient$/)).color, healthy.color);
  await window.save("annotated.py");
  window.write(".vscode/settings.json", {});
});
