"""How much slower a training step is under `gradpath run` than in plain Python.

    python benchmarks/probe_overhead.py [--python PATH]

The interpreter needs torch, timm, transformers and lightning. The models are built from a config, with random weights.
Each program times its own steps in CPU seconds on one thread, so that the probe's writer thread counts and other
processes do not. The two kinds of run alternate, and each figure is the best run's median step.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from gradpath.runtime import Listener, RunRequest, run

STEPS = 12
ROUNDS = 3

PRELUDE = f"""
import time, torch
from torch import nn
torch.set_num_threads(1)
STEPS = {STEPS}
def tick():
    print("tick", time.process_time(), flush=True)
"""
LOOP = """
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(STEPS):
    tick()
    optimizer.zero_grad()
    loss = compute_loss()
    loss.backward()
    optimizer.step()
"""
RESNET = """
import timm
model = timm.create_model("resnet18", num_classes=10)
images, labels = torch.randn(8, 3, 64, 64), torch.randint(10, (8,))
def compute_loss():
    return nn.functional.cross_entropy(model(images), labels)
"""
GPT2 = """
from transformers import GPT2Config, GPT2LMHeadModel
config = GPT2Config(n_layer=4, n_head=4, n_embd=128, vocab_size=1000, bos_token_id=0, eos_token_id=0)
model = GPT2LMHeadModel(config)
tokens = torch.randint(1000, (4, 64))
def compute_loss():
    return model(tokens, labels=tokens).loss
"""
CONVOLUTIONAL = """
SHAPE = 1, 28, 28
encoder = nn.Sequential(nn.Conv2d(1, 32, 4, 2, 1), nn.ReLU(), nn.Conv2d(32, 64, 4, 2, 1), nn.ReLU())
decoder = nn.Sequential(nn.ConvTranspose2d(64, 32, 4, 2, 1), nn.ReLU(), nn.ConvTranspose2d(32, 1, 4, 2, 1))
"""
DENSE = """
SHAPE = (784,)
encoder = nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 32))
decoder = nn.Sequential(nn.Linear(32, 256), nn.ReLU(), nn.Linear(256, 784))
"""
LIGHTNING = """
import lightning

class Autoencoder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = encoder, decoder

    def training_step(self, batch):
        tick()
        code = self.encoder(batch)
        loss = nn.functional.mse_loss(self.decoder(code), batch)
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())

trainer = lightning.Trainer(max_steps=STEPS, accelerator="cpu", logger=False, enable_progress_bar=False)
trainer.fit(Autoencoder(), torch.utils.data.DataLoader(torch.rand(64 * STEPS, *SHAPE), batch_size=64))
"""
TINY = """
model = nn.Sequential(*(layer for _ in range(8) for layer in (nn.Linear(8, 8), nn.Tanh())))
def compute_loss():
    return model(torch.ones(4, 8)).sum()
"""
PROGRAMS = {
    "timm ResNet-18": RESNET + LOOP,
    "transformers GPT-2": GPT2 + LOOP,
    "Lightning, convolutional": CONVOLUTIONAL + LIGHTNING,
    "Lightning, dense": DENSE + LIGHTNING,
    "8 layers of width 8": TINY + LOOP,
}


def median_step(output: str) -> float:
    ticks = [float(line.split()[1]) for line in output.splitlines() if line.startswith("tick ")]
    # The mean of each pair of steps, after warming up, so that the writer thread's bursts are not dropped as outliers.
    return statistics.median((later - earlier) / 2 for earlier, later in zip(ticks[2:], ticks[4:], strict=False))


def measure(program: Path, python: str) -> tuple[float, float, str]:
    plain, probed = [], []
    for _ in range(ROUNDS):
        done = subprocess.run([python, program], cwd=program.parent, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        plain.append(median_step(done.stdout))
        printed: list[str] = []
        request = RunRequest(str(program), device="cpu", steps=STEPS, python=python, directory=str(program.parent))
        result = run(request, Listener(output=printed.append))
        probed.append(median_step("".join(printed)))
    return min(plain), min(probed), result.summary.split(" · ")[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python", type=os.path.abspath, default=sys.executable)
    python = parser.parse_args().python
    print("| Model | Plain step | Under the probe | Ratio | Result |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, text in PROGRAMS.items():
            (program := Path(folder, "train.py")).write_text(PRELUDE + text)
            plain, probed, found = measure(program, python)
            print(
                f"| {name} | {plain * 1e3:.1f} ms | {probed * 1e3:.1f} ms | {probed / plain:.2f} | {found} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
