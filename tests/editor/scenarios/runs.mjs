import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { annotated, unannotated } from "../driver/annotations.mjs";
import { notebook } from "../driver/fixtures.mjs";
import { cursorAt, lens, line, picture } from "../driver/lenses.mjs";
import { NEWEST_PYTHON, PYTHON } from "../driver/paths.mjs";
import { scenario } from "../driver/shared.mjs";
import { until } from "../driver/until.mjs";
import { squiggles, untilCount } from "../driver/window.mjs";

const MODEL = `import torch
from torch import nn


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Linear(8, 16)
        self.gate = nn.Linear(16, 1)
        self.head = nn.Linear(16, 4)

    def forward(self, x):
        hidden = self.encoder(x).relu()
        score = self.gate(hidden)
        keep = (score > -1).float()
        logits = self.head(hidden * keep)
        return logits


def train():
    model = Tagger()
    loss = model(torch.randn(5, 8)).square().mean()
    loss.backward()
`;

scenario("a click on the lens gives hints, a summary and a picture, which edits move or outdate", async (window) => {
  // The picture would push the annotations out of sight.
  window.write(".vscode/settings.json", { "gradpath.openPicture": false });
  const editor = await window.open("tagger.py", MODEL);
  await untilCount(lens(editor, "Trace gradients"), 2);
  await lens(editor, "Trace gradients").last().click();
  await lens(editor, /^4 of 6 parameters got gradients/).waitFor();
  await annotated(editor, "nn.Linear(16, 1)", /^no gradient/);
  await annotated(editor, "nn.Linear(16, 4)", /^gradient/);
  await untilCount(squiggles(editor), 1);

  const hover = await window.hover(await annotated(editor, "score = ", /^no gradient/));
  await hover.getByText(/got no gradient: cut by score > -1 on line 15/).waitFor();
  assert.match(await hover.innerText(), /shape \[5, 1\] · float32 on \S+ · grad_fn AddmmBackward0/);

  await window.command("Notifications: Clear All Notifications");
  await lens(editor, /^4 of 6/).click();
  const page = await picture(window, "train");
  const background = (locator) => locator.evaluate((element) => getComputedStyle(element).backgroundColor);
  assert.equal(await background(page.locator("body")), await background(editor));
  await window.command("View: Toggle Primary Side Bar Visibility");
  await page.locator("a.severed").click();
  await cursorAt(window, "Ln 15, Col 17");
  await window.command("View: Toggle Primary Side Bar Visibility");

  await window.page.keyboard.press("Control+Home");
  await window.page.keyboard.insertText("# A comment moves the results.\n");
  await line(editor, "A comment").waitFor();
  await page.locator("a.severed").click();
  await cursorAt(window, "Ln 16, Col 17");
  await annotated(editor, "score = ", /^no gradient/);

  await window.page.keyboard.insertText("-");
  await lens(editor, "the code has changed since the last run").waitFor();
  await unannotated(editor, "score = ");
  await window.page.locator(".tab", { hasText: "Out of date: Run of train" }).waitFor();
  await window.save("tagger.py");
  window.write(".vscode/settings.json", {});
});

const FINE_TUNE = `from peft import LoraConfig, get_peft_model
from transformers import BertConfig, BertForSequenceClassification
from transformers import Trainer, TrainingArguments

config = BertConfig(hidden_size=12, intermediate_size=8, num_hidden_layers=2)
base = BertForSequenceClassification(config)
model = get_peft_model(base, LoraConfig(r=2, task_type="SEQ_CLS"))
rows = [{"input_ids": [n + 1, 5, 7], "labels": n % 2} for n in range(64)]
options = TrainingArguments("out", save_steps=1, report_to=[], use_cpu=True)
trainer = Trainer(model=model, args=options, train_dataset=rows)
trainer.train()
`;

scenario("a click traces a Trainer on the newest torch, and leaves its folder as it was", async (window) => {
  window.write(".vscode/settings.json", { "gradpath.python": NEWEST_PYTHON });
  const editor = await window.open("fine_tune.py", FINE_TUNE);
  await window.status("is running", NEWEST_PYTHON);
  const contents = () => fs.readdirSync(window.path("."), { recursive: true }).sort();
  const before = contents();
  await lens(editor, "Trace gradients in this script").click();
  await lens(editor, /^10 of \d+ parameters got gradients/).waitFor({ timeout: 120_000 });
  await annotated(editor, "BertForSequenceClassification(config)", /^gradient/);
  await annotated(editor, '"SEQ_CLS"))', /^gradient/);
  await window.screenshot("trainer");
  assert.deepEqual(contents(), before);
  await untilCount(squiggles(editor), 0);
  window.write(".vscode/settings.json", {});
  await window.status("is running", path.dirname(PYTHON));
});

scenario("the function at the cursor is asked for arguments that cannot be guessed", async (window) => {
  const editor = await window.open(
    "asked.py",
    'import torch\n\ndef pick(batch):\n    chosen = batch.pop("w").exp()\n    return chosen\n',
  );
  await window.page.keyboard.press("Control+End");
  await window.page.keyboard.press("ArrowUp");
  await window.command("gradpath: Trace Gradients of the Function at the Cursor");
  await window.page.locator(".quick-input-title", { hasText: "Run pick" }).waitFor();
  const input = window.page.locator(".quick-input-box input");
  assert.match(await input.inputValue(), /^pick\(/);
  await window.screenshot("asking");
  await input.fill('pick({"w": torch.ones(2, requires_grad=True)})');
  await input.press("Enter");
  await annotated(editor, "chosen = ", /^gradient/);
});

scenario("a script that lacks arguments is offered those of launch.json", async (window) => {
  const args = ["--name", "two words"];
  const configurations = [{ name: "Small run", type: "debugpy", request: "launch", program: "named.py", args }];
  window.write(".vscode/launch.json", { version: "0.2.0", configurations });
  const script = [
    "import sys, torch",
    "w = torch.ones(len(sys.argv[2].split()), requires_grad=True)",
    "(w[1] * 3).backward()",
  ];
  const editor = await window.open("named.py", `${script.join("\n")}\n`);
  await lens(editor, "Trace gradients in this script").click();
  await window.page.locator(".quick-input-list .monaco-list-row", { hasText: "Small run" }).click();
  await lens(editor, /^1 of 1 tensor got gradients/).waitFor();
});

scenario("a run shows its progress, and the lens cancels it", async (window) => {
  const endless = 'import time, torch\nw = torch.ones(1, requires_grad=True)\nopen("begun", "w")\ntime.sleep(600)\n';
  const editor = await window.open("endless.py", endless);
  await lens(editor, "Trace gradients in this script").click();
  await window.page.locator(".statusbar-item", { hasText: "Running endless.py" }).waitFor();
  await until("the program to begin", () => fs.existsSync(window.path("begun")));
  await lens(editor, "(cancel)").click();
  await lens(editor, "Trace gradients in this script").waitFor();

  window.write(".vscode/settings.json", { "gradpath.codeLens": false });
  await untilCount(lens(editor, "Trace gradients"), 0);
  window.write(".vscode/settings.json", {});
  await lens(editor, "Trace gradients").waitFor();
});

scenario("a notebook runs from its lens, and the picture leads to a cell", async (window) => {
  const cells = ["import torch\nw = torch.ones(2, requires_grad=True)", "h = w * 2\nloss = (h.detach() + w).sum()"];
  const editor = await window.open("traced.ipynb", notebook(...cells, "loss.backward()"));
  await lens(editor, "Trace gradients in this notebook").click();
  await annotated(editor, "h = w", /^no gradient/);
  await lens(editor, "got gradients").click();
  await (await picture(window, "traced.ipynb")).locator("a.severed").click();
  await editor.locator(".monaco-editor.focused .view-line", { hasText: "detach" }).waitFor();
  await window.screenshot("notebook-run");
});
