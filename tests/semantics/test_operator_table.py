"""The committed tables against the installed torch: complete, reproducible, and in line with torch's own formulas."""

import inspect
import os
import subprocess
import sys
from collections import defaultdict
from importlib.resources import files
from pathlib import Path

import pytest
import torch
import yaml

from gradpath.semantics.operators import Result, layer_kind, operator
from operator_table.merging import merge

ROOT = Path(__file__).parents[2]
FUNCTIONAL = torch.nn.functional


def public(namespace):
    return [name for name in dir(namespace) if not name.startswith("_")]


def test_every_public_tensor_member_has_a_row():
    assert [name for name in public(torch.Tensor) if operator(f"Tensor.{name}") is None] == []


@pytest.mark.parametrize(
    "module", [torch, FUNCTIONAL, torch.linalg, torch.fft, torch.special], ids=lambda m: m.__name__
)
def test_every_public_function_has_a_row(module):
    functions = [f"{module.__name__}.{name}" for name in public(module) if callable(getattr(module, name))]
    assert [name for name in functions if operator(name) is None] == []


def test_every_layer_has_a_row():
    classes = inspect.getmembers(torch.nn, inspect.isclass)
    assert [name for name, each in classes if issubclass(each, torch.nn.Module) and layer_kind(name) is None] == []


def test_network_functions_are_measured_and_nearly_all_carry_gradient():
    accelerator_only = {"grouped_mm", "scaled_mm", "scaled_grouped_mm"}
    own = {
        name
        for name in public(FUNCTIONAL)
        if inspect.isroutine(member := getattr(FUNCTIONAL, name)) and member.__doc__ and "torch_function" not in name
    }
    helpers = {"assert_int_or_pair", "boolean_dispatch"}
    results = {name: operator(f"torch.nn.functional.{name}").result for name in own - accelerator_only - helpers}
    assert len(results) > 120
    exceptions = {name: result for name, result in results.items() if result is not Result.DIFFERENTIABLE}
    assert exceptions == {"one_hot": Result.CUT, "native_channel_shuffle": Result.NO_DERIVATIVE}


@pytest.mark.skipif("CI" in os.environ, reason="CI checks the newest torch instead, in scripts/test-torch")
def test_the_installed_torch_contradicts_no_row():
    # In a process of its own, because importing torch's OpInfo database changes global settings.
    command = [sys.executable, "-m", "tools.operator_table", "--check"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr


def test_where_versions_differ_the_milder_claim_stands():
    cut, smooth = {"result": "cut", "pure": True}, {"result": "differentiable", "inert": ["a"], "saves_inputs": True}
    assert merge(cut, smooth) == merge(smooth, cut) == merge(smooth, {"result": "other"}) == smooth
    assert merge(smooth, {"result": "differentiable", "saves_result": True}) == {"result": "differentiable"}


def promised_results():
    """What the backward formulas of each operator in derivatives.yaml amount to, over all its overloads."""
    text = files("torchgen").joinpath("packaged/autograd/derivatives.yaml").read_text(encoding="utf-8")
    promised = defaultdict(set)
    for entry in yaml.load(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        name, _, signature = entry["name"].partition("(")
        for inputs, formula in entry.items():
            is_backward = f" {inputs.partition(',')[0]}" in signature.partition(" -> ")[0] and isinstance(formula, str)
            if is_backward and inputs != "name" and formula != "non_differentiable":
                promised[name.partition(".")[0]].add(meaning(formula))
    return promised


def meaning(formula):
    if formula.startswith("not_implemented"):
        return Result.NO_DERIVATIVE
    return Result.ZERO if formula.startswith(("zeros_like", "at::zeros")) else Result.DIFFERENTIABLE


def test_measured_results_agree_with_the_derivative_formulas():
    compared, disagreeing = 0, {}
    for name, promised in promised_results().items():
        for row in filter(None, (operator(f"torch.{name}"), operator(f"Tensor.{name}"))):
            if row.result is not Result.OTHER and promised:
                compared += 1
                if row.result not in (promised & {Result.DIFFERENTIABLE} or promised):
                    disagreeing[row.name] = (row.result, promised)
    assert compared > 350
    assert disagreeing == {}


def test_loading_the_tables_does_not_import_torch():
    program = (
        "import sys; from gradpath.semantics.operators import layer_kind, operator\n"
        "print(operator('Tensor.div').name, layer_kind('Linear').name, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == [
        "Tensor.div",
        "Linear",
        "False",
    ]
