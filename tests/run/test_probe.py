"""The probe as a context manager, its records, and what a change in torch may cost."""

import pickle
import random
import subprocess
from pathlib import Path

import pytest

from gradpath.runtime import probe
from gradpath.runtime.probe import records
from support.running import PYTHON, run_program, write

TRAINING = """
    net = nn.Linear(2, 2)
    nn.init.orthogonal_(net.weight)
    with torch.no_grad():
        row = net.weight[0]
        net.weight.mul_(2)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
    for _ in range(99):
        net(torch.ones(2)).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
"""


def test_it_leaves_torch_as_it_found_it():
    command = [PYTHON, Path(__file__).parent / "programs/probe_in_process.py", Path(probe.__file__).parent]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stdout.splitlines(), done.returncode) == (["1 1 0 0 True"] * 2, 0), done.stderr


def test_views_that_an_initialiser_leaves_are_followed(tmp_path):
    assert run_program(tmp_path, TRAINING).notes == "Stopped after 3 steps of the optimizer."


def test_what_torch_lacks_costs_a_feature_and_not_the_run(tmp_path, monkeypatch):
    another_torch = """
        import sys, torch, torch._dynamo
        del sys.modules["torch.optim.optimizer"].register_optimizer_step_pre_hook
        del sys.modules["torch.nn.modules.module"].register_module_parameter_registration_hook
        del torch.from_numpy, torch._C._functorch.peek_interpreter_stack, torch.overrides.resolve_name
        del torch._C.PyTorchFileWriter, torch._C.DisableTorchFunction, torch.cuda.synchronize
    """
    write(tmp_path, "site/sitecustomize.py", another_torch)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    ran = run_program(tmp_path, TRAINING)
    assert (ran.status, ran.state("net.weight"), ran.faults) == ("finished", "gradient", []), ran.output
    assert "With this version of torch, the steps of optimizers are not counted." in ran.result.notes


def test_records_arrive_whole_however_the_stream_is_cut():
    sent = [
        records.Node(n, 0, records.Role.CALL, "add", (records.Input(1, "other"),), records.Facts()) for n in range(50)
    ]
    stream = b"".join(records.encode(sent[start : start + 5]) for start in range(0, 50, 5)) + records.encode(sent)[:-1]
    cuts = sorted(random.Random(0).sample(range(len(stream)), 200))
    decoder = records.Decoder()
    received = [
        each for start, end in zip([0, *cuts], [*cuts, None], strict=True) for each in decoder.feed(stream[start:end])
    ]
    assert received == sent
    assert {type(each.inputs[0]) for each in received} == {records.Input}


def test_nothing_but_records_is_ever_loaded():
    with pytest.raises(pickle.UnpicklingError, match="Path"):
        list(records.Decoder().feed(records.encode([Path()])))
