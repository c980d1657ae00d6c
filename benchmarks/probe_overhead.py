"""How much slower a training step is under gradpath's probe, beside `torch.autograd.detect_anomaly`.

    .tools/torch-newest/bin/python -m benchmarks.probe_overhead

The models are built from a config, with random weights. Time is CPU time on one thread.
"""

from __future__ import annotations

import contextlib
import importlib
import multiprocessing
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch

import gradpath

_ROUNDS = 3
_TRACED_STEPS = 3
"""A watch always traces so many in full."""
_LONG_WATCH_SECONDS = 120
_LONGEST_WATCH = 2_000

Workload = tuple[torch.nn.Module, Callable[[], torch.Tensor]]


def _resnet(side: int) -> Workload:
    model = importlib.import_module("timm").create_model("resnet18", num_classes=10)
    loss = torch.nn.CrossEntropyLoss()
    return model, lambda: loss(model(torch.randn(8, 3, side, side)), torch.randint(10, (8,)))


def _gpt2(batch: int, **config: int) -> Workload:
    transformers = importlib.import_module("transformers")
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(bos_token_id=0, eos_token_id=0, **config))
    return model, lambda: model(tokens := torch.randint(1000, (batch, 64)), labels=tokens).loss


def _tiny() -> Workload:
    model = torch.nn.Sequential(*(layer for _ in range(8) for layer in (torch.nn.Linear(8, 8), torch.nn.Tanh())))
    return model, lambda: (model(torch.randn(4, 8)) - torch.randn(4, 8)).square().mean()


_WORKLOADS: dict[str, Callable[[], Workload]] = {
    "ResNet-18, 8 images of 224 by 224": lambda: _resnet(224),
    "ResNet-18, 8 images of 64 by 64": lambda: _resnet(64),
    "GPT-2, 2 texts of 64 tokens": lambda: _gpt2(2),
    "GPT-2 cut to 4 layers of width 128": lambda: _gpt2(4, n_layer=4, n_head=4, n_embd=128, vocab_size=1000),
    "8 layers of width 8": _tiny,
}


def _measure(model: torch.nn.Module, compute_loss: Callable[[], torch.Tensor]) -> str:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    def step_time() -> float:
        began = time.process_time()
        optimizer.zero_grad()
        compute_loss().backward()
        optimizer.step()
        return time.process_time() - began

    seconds = min(step_time() for _ in range(_TRACED_STEPS))
    steps = max(100, min(_LONGEST_WATCH, round(_LONG_WATCH_SECONDS / seconds)))
    with _twin(step_time) as plain_step_time:

        def ratio(context: contextlib.AbstractContextManager[Any], steps: int) -> float:
            with context:
                pairs = [(step_time(), plain_step_time()) for _ in range(steps)]
            return sum(each for each, _ in pairs) / sum(each for _, each in pairs)

        ratio(contextlib.nullcontext(), 2)  # Each process first copies the pages that it writes.
        tracing = statistics.median(ratio(gradpath.watch(model), _TRACED_STEPS) for _ in range(_ROUNDS))
        anomaly = statistics.median(ratio(torch.autograd.detect_anomaly(), _TRACED_STEPS) for _ in range(_ROUNDS))
        long = ratio(gradpath.watch(model), steps)
    return f"{seconds * 1e3:,.1f} ms | {tracing:.2f} | {long:.2f} ({steps:,} steps) | {anomaly:.2f}"


@contextlib.contextmanager
def _twin(step_time: Callable[[], float]) -> Iterator[Callable[[], float]]:
    """A forked copy that is never watched. Its steps alternate with ours, so a drift in the machine's speed cancels."""
    ours, theirs = multiprocessing.Pipe()

    def serve() -> None:
        while theirs.recv():
            theirs.send(step_time())

    def ask() -> float:
        ours.send(True)
        return float(ours.recv())

    twin = multiprocessing.get_context("fork").Process(target=serve, daemon=True)
    twin.start()
    yield ask
    ours.send(False)
    twin.join()


def main() -> None:
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    print("| Model | Plain step | Tracing | A long watch | `detect_anomaly` |\n|---|---|---|---|---|")
    for name, build in _WORKLOADS.items():
        torch.manual_seed(0)
        print(f"| {name} | {_measure(*build())} |", flush=True)


if __name__ == "__main__":
    main()
