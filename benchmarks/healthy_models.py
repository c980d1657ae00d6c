"""Watches real models train as they should, and lists every alarm. Exits with 1 if there is one.

    .tools/torch-newest/bin/python -m benchmarks.healthy_models [WORD ...]

The models are built from a config, with random weights. Words choose those whose names contain them.
"""

from __future__ import annotations

import importlib
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch

import gradpath

_STEPS = 8
_TIMM = """resnet18 efficientnet_b0 mobilenetv3_small_100 convnext_atto vit_tiny_patch16_224 regnety_002 nf_resnet26
    mobilevit_xxs densenet121 poolformer_s12 cait_xxs24_224"""
_TORCHVISION = "resnet50 mobilenet_v2 shufflenet_v2_x0_5 squeezenet1_1 swin_t alexnet"
_SMALL = {
    "vocab_size": 96,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
_LANGUAGE: dict[str, tuple[str, dict[str, Any]]] = {
    "gpt2": ("CausalLM", {}),
    "llama": ("CausalLM", {}),
    "opt": ("CausalLM", {"ffn_dim": 64, "word_embed_proj_dim": 32}),
    "gemma2": ("CausalLM", {"head_dim": 8}),
    "mamba": ("CausalLM", {}),
    "mixtral": ("CausalLM", {"num_local_experts": 16, "output_router_logits": True}),
    "qwen3_moe": ("CausalLM", {"num_experts": 32, "num_experts_per_tok": 1, "moe_intermediate_size": 16}),
    "bert": ("MaskedLM", {}),
    "deberta-v2": ("MaskedLM", {}),
    "t5": ("Seq2SeqLM", {"d_ff": 64, "d_kv": 8, "decoder_start_token_id": 0}),
    "bart": ("Seq2SeqLM", {"decoder_layers": 2, "decoder_attention_heads": 4}),
}

Workload = tuple[torch.nn.Module, Callable[[], torch.Tensor]]


class Recipe(NamedTuple):
    build: Callable[[], Workload]
    precision: torch.dtype | None = None
    warms_up: bool = False


def _classifier(model: torch.nn.Module, side: int) -> Workload:
    return model, lambda: torch.nn.functional.cross_entropy(
        model(torch.randn(4, 3, side, side)), torch.randint(10, (4,))
    )


def _timm(name: str) -> Workload:
    options = {"img_size": 64} if name.endswith("224") else {}
    return _classifier(importlib.import_module("timm").create_model(name, num_classes=10, **options), 64)


def _torchvision(name: str) -> Workload:
    return _classifier(importlib.import_module("torchvision").models.get_model(name, num_classes=10), 64)


def _language(name: str, lora: bool = False) -> Workload:
    transformers, (task, options) = importlib.import_module("transformers"), _LANGUAGE[name]
    config = transformers.AutoConfig.for_model(name, **_SMALL, **options)
    model = getattr(transformers, f"AutoModelFor{task}").from_config(config)
    if lora:
        peft = importlib.import_module("peft")
        model = peft.get_peft_model(model, peft.LoraConfig(r=4, target_modules="all-linear"))
    return model, lambda: model(input_ids=(tokens := torch.randint(3, 96, (4, 12))), labels=tokens).loss


def _recipes() -> Iterator[tuple[str, Recipe]]:
    for number, name in enumerate(_TIMM.split()):
        yield f"timm {name}", Recipe(partial(_timm, name), warms_up=bool(number % 2))
    for name in _TORCHVISION.split():
        yield f"torchvision {name}", Recipe(partial(_torchvision, name))
    for number, name in enumerate(_LANGUAGE):
        yield f"transformers {name}", Recipe(partial(_language, name), warms_up=bool(number % 2))
    yield "llama with LoRA and warm-up", Recipe(partial(_language, "llama", lora=True), warms_up=True)
    yield "t5 with LoRA in bfloat16", Recipe(partial(_language, "t5", lora=True), torch.bfloat16)
    yield "gpt2 in float16 with a scaler", Recipe(partial(_language, "gpt2"), torch.float16)


def _train(recipe: Recipe) -> None:
    model, compute_loss = recipe.build()
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: step / 1000 if recipe.warms_up else 1)
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**20, enabled=recipe.precision is torch.float16)
    for _ in range(_STEPS):
        with torch.autocast("cpu", recipe.precision, enabled=recipe.precision is not None):
            loss = compute_loss()
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        schedule.step()
    with torch.no_grad():
        model.eval()
        compute_loss()


def main() -> int:
    warnings.simplefilter("ignore")
    verdicts = []
    for name, recipe in _recipes():
        if not sys.argv[1:] or any(word in name for word in sys.argv[1:]):
            torch.manual_seed(0)
            with gradpath.watch() as run:
                _train(recipe)
            found = run.to_json()
            verdicts.append(found["verdict"])
            print(f"{name}: {found['verdict']}, {found['summary']}", *found["notes"], flush=True)
            for cause in found["causes"]:
                print(f"  {cause['code']} {cause['message']}")
    print(f"Healthy: {verdicts.count('healthy')} of {len(verdicts)}")
    return int(set(verdicts) != {"healthy"})


if __name__ == "__main__":
    sys.exit(main())
