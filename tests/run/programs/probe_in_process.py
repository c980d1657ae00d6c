"""`probe_in_process.py PROBE_FOLDER`: uses the probe twice as a context manager, and checks what it leaves behind."""

import runpy
import sys

import torch
import torch._dynamo  # An optimizer imports it, and it makes patches of its own.
from torch import nn

load = runpy.run_path(f"{sys.argv[1]}/__main__.py")["load"]
Probe = load("tracing.probe").Probe


class Double(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 2)
    backward = staticmethod(lambda ctx, gradient: gradient * 2)


def state_of_torch():
    modules = {name: module for name, module in sys.modules.items() if name.split(".")[0] == "torch"}
    owners = [*modules.values(), *(v for m in modules.values() for v in vars(m).values() if isinstance(v, type))]
    hooks = [modules["torch.optim.optimizer"], modules["torch.nn.modules.module"]]
    return (
        {(id(owner), name): id(value) for owner in owners for name, value in vars(owner).items() if callable(value)
         or isinstance(value, (classmethod, staticmethod))},
        [len(value) for owner in hooks for name, value in vars(owner).items() if name.endswith("_hooks")],
        torch.overrides.has_torch_function((torch.ones(1),)),
    )  # fmt: skip


def step():
    optimizer.zero_grad()
    Double.apply(net(torch.autograd.Variable(torch.ones(2))) * nn.Parameter(torch.ones(1))).backward()
    optimizer.step()


net = nn.Linear(2, 1)
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
step()
torch.overrides.resolve_name(torch.add)
before = state_of_torch()
for _ in range(2):
    records = []
    with Probe(records.append, __file__):
        step()
        assert state_of_torch() != before
    count = len(records)
    step()
    assert len(records) == count
    assert not net.weight._backward_hooks
    assert state_of_torch() == before
    kinds = [type(record).__name__ for record in records]
    print(*(kinds.count(kind) for kind in ("Backward", "Step", "Gap", "Note")), "Gradient" in kinds)
