"""Half-typed code calls everything with the wrong arguments."""

import pytest

from gradpath.analysis.models import MODELS
from support.judging import diagnose

START = """\
import torch
from torch import nn
x = torch.ones(2, requires_grad=True)
layer = nn.Linear(2, 2)
optimizer = torch.optim.SGD([x])
x.sum().backward()
"""
ARGUMENTS = ["", "None", "x", "[]", "layer, 1", "*rest", "**options", "'a', [x], layer", "key=x", "lambda: x, ()"]
RECEIVERS = [
    "x",
    "layer",
    "nn.ModuleList()",
    "nn.ModuleDict()",
    "optimizer",
    "torch.amp.GradScaler()",
    "[x]",
    "{}",
    "it",
]
METHODS = {
    *MODELS.symbol_methods.names(),
    *MODELS.module_methods.names(),
    "add_param_group",
    "setdefault",
    "add_",
    "max",
    "where",
}


def survives(lines):
    """Whether the analysis gets through them, to a fault at the end."""
    text = START + "".join(f"{line}\n" for line in lines) + "torch.ones(1).exp().clamp(0, 1)\n"
    return any(diagnostic.span.line == text.count("\n") for diagnostic in diagnose(text, hints=True))


@pytest.mark.parametrize("arguments", ARGUMENTS)
def test_every_modelled_function_survives(arguments):
    imports = {f"import {name.partition('.')[0]}" for name in MODELS.functions.names()}
    assert survives([*imports, *(f"{name}({arguments})" for name in MODELS.functions.names())])


@pytest.mark.parametrize("receiver", RECEIVERS)
def test_every_modelled_method_survives(receiver):
    assert survives(f"{receiver}.{name}({arguments})" for name in sorted(METHODS) for arguments in ARGUMENTS)


def test_objects_that_call_each_other_for_ever_are_survived():
    assert survives(
        ["class Echo: pass", "Echo.__call__ = Echo()", "Echo()()", "ring = nn.Sequential()", "ring.append(ring)(x)"]
    )
