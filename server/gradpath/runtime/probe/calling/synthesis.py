"""Inventing arguments from annotations, defaults, names and the first layer's sizes, as an expression for the user."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import nn

UNKNOWN = "..."

_BATCH, _LENGTH, _WIDTH, _SIDE = 2, 5, 8, 32
_IMAGE_SIDES = (_SIDE, 28, 64, 224)
_SIZE = re.compile(
    r"^(n|d|num)_|(^|_)(dim|size|features|channels|ch|planes|width|hidden|classes|vocab|rank|in|out)($|_)"
)
_COUNT = re.compile(r"heads?$|layers$|blocks$|depth$|groups$|experts$|^(k|n)$")
_FRACTION = re.compile(r"^(p|lr|eps|alpha|beta|gamma|tau|margin|scale|temperature|dropout|momentum)$|_(rate|weight)$")
_TARGET = re.compile(r"^(y|y_true|gt|targets?|labels?)$")
_TENSOR = re.compile(
    r"^[a-cehq-z]\d?$|(^|_)(inputs?|outputs?|pred\w*|logits|scores|probs|feat\w*|hidden|states?|images?|imgs?|obs"
    r"|embeddings?|tokens|ids|idx|src|tgt|query|key|value|mu|mean|logvar|x|y|z|fake|real|signal|latents?)($|_)"
)


class Input(NamedTuple):
    shape: tuple[int, ...] = (_BATCH, _WIDTH)
    vocabulary: int | None = None
    requires_grad: bool = False
    labels: bool = False
    """A target is a class index, not another tensor of the same shape."""


def required_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    parameters = inspect.signature(function).parameters.values()
    return [p for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def constructor_arguments(kind: type) -> str:
    return _join([(p, _plain_value(p) or UNKNOWN) for p in required_parameters(kind)])


def call_arguments(parameters: list[inspect.Parameter], owner: object, namespace: dict[str, Any]) -> list[str]:
    """Guesses to try in turn, the likeliest first."""
    first = _first_input(owner) if isinstance(owner, nn.Module) else None
    # With no layers of its own, a function can only be asked about the gradient of its arguments.
    usual = first or Input(requires_grad=True)
    inputs = (usual._replace(shape=shape, labels=labels) for shape in _shapes(usual) for labels in (False, True))
    return list(dict.fromkeys(_join([(p, _value(p, each, namespace)) for p in parameters]) for each in inputs))


def _shapes(usual: Input) -> list[tuple[int, ...]]:
    batch, width, *sides = usual.shape
    if usual.vocabulary:
        return [usual.shape, (batch,)]
    if len(sides) == 2:
        return [(batch, width, side, side) for side in _IMAGE_SIDES]
    as_image = [(batch, width, _WIDTH, _WIDTH), (batch, _WIDTH, _WIDTH, width)]
    return [usual.shape] if sides else [usual.shape, (batch, _LENGTH, width), *as_image]


def _join(values: list[tuple[inspect.Parameter, str]]) -> str:
    """A gap is labelled with its name, and so is everything after it."""
    texts, by_keyword = [], False
    for parameter, value in values:
        by_keyword |= value == UNKNOWN or parameter.kind is parameter.KEYWORD_ONLY
        named = by_keyword and parameter.kind is not parameter.POSITIONAL_ONLY
        texts.append(f"{parameter.name}={value}" if named else value)
    return ", ".join(texts)


def _annotation(parameter: inspect.Parameter) -> str:
    annotation = parameter.annotation
    if annotation is parameter.empty:
        return ""
    return annotation.__name__ if type(annotation) is type or inspect.isclass(annotation) else str(annotation)


def _value(parameter: inspect.Parameter, guess: Input, namespace: dict[str, Any]) -> str:
    annotation, name = _annotation(parameter), parameter.name
    if isinstance(namespace.get(name), (nn.Module, torch.optim.Optimizer)):
        return name
    if annotation.endswith("Tensor") or (not annotation and (_TENSOR.search(name) or _TARGET.match(name))):
        is_target, sizes = bool(_TARGET.match(name)), ", ".join(map(str, guess.shape))
        if is_target and guess.labels:
            return f"torch.randint(2, ({_BATCH},))"
        if guess.vocabulary or annotation.endswith("LongTensor"):
            return f"torch.randint({guess.vocabulary or _WIDTH}, {guess.shape})"
        return f"torch.randn({sizes}{', requires_grad=True' if guess.requires_grad and not is_target else ''})"
    return _plain_value(parameter) or UNKNOWN


def _plain_value(parameter: inspect.Parameter) -> str | None:
    annotation, name = _annotation(parameter), parameter.name
    if annotation == "bool":
        return "True"
    if annotation == "float" or (not annotation and _FRACTION.search(name)):
        return "0.1"
    if annotation in ("", "int") and _COUNT.search(name):
        return "2"
    if annotation in ("", "int") and "kernel" in name:
        return "3"
    if annotation == "int" or (not annotation and _SIZE.search(name)):
        return str(_WIDTH)
    return "None" if "None" in annotation or "Optional" in annotation else None


def _first_input(module: nn.Module) -> Input | None:
    for layer in module.modules():
        if isinstance(layer, nn.Embedding):
            return Input((_BATCH, _LENGTH), layer.num_embeddings)
        if isinstance(layer, nn.Linear):
            return Input((_BATCH, layer.in_features or _WIDTH))
        if isinstance(layer, nn.modules.conv._ConvNd):
            return Input((_BATCH, layer.in_channels or _WIDTH, *[_SIDE] * len(layer.kernel_size)))
        if isinstance(layer, nn.RNNBase):
            return Input((_BATCH, _LENGTH, layer.input_size))
        if isinstance(layer, nn.RNNCellBase):
            return Input((_BATCH, layer.input_size))
        if isinstance(layer, nn.MultiheadAttention):
            return Input((_BATCH, _LENGTH, layer.embed_dim))
    widths = (parameter.shape[0] for parameter in module.parameters() if parameter.dim())
    return Input((_BATCH, width)) if (width := next(widths, None)) else None
