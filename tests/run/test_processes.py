"""Training in the processes that the program starts."""

import json
import socket
import sys

import pytest

from support.running import HEADER, has_torch, run_file, run_program, snapshot, write

posix = pytest.mark.skipif(sys.platform == "win32", reason="forks, or uses gloo")

TRAIN = """
    def train(rank, net=None):
        net = net or nn.ModuleDict({"shared": nn.Linear(2, 2), "expert": nn.Linear(2, 2)})
        optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
        for step in range(10**9):
            hidden = net["shared"](torch.ones(2))
            loss = (hidden if rank else net["expert"](hidden)).sum()
            optimizer.zero_grad()
            loss.backward()
            torch.save(net.state_dict(), "best.pt")
            optimizer.step()
"""
DISTRIBUTED = """
    import os
    import torch.distributed as dist
    dist.init_process_group("gloo")

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.head, self.spare = nn.Linear(4, 4), nn.Linear(4, 2), nn.Linear(4, 4)

        def forward(self, x):
            hidden = self.body(x)
            return self.head(self.spare(hidden) if dist.get_rank() in {uses_spare} else hidden)

    def train(model):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for step in range(10**9):
            optimizer.zero_grad()
            model(torch.rand(2, 4)).square().sum().backward()
            optimizer.step()
"""


@pytest.fixture(autouse=True)
def loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")


def torchrun(folder, program, **options):
    write(folder, "main.py", program, HEADER)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    arguments = ("--nproc_per_node", "2", "--master_addr", "127.0.0.1", "--master_port", port, "main.py")
    return run_file(folder, "", module="torch.distributed.run", arguments=arguments, **options)


def states(ran):
    return {tensor.name: tensor.state.value for tensor in ran.result.parameters if tensor.name.endswith("weight")}


@pytest.mark.parametrize("method", ["spawn", pytest.param("fork", marks=posix)])
def test_children_are_watched_and_guarded_and_their_differences_shown(tmp_path, method):
    write(tmp_path, "best.pt", "precious")
    start = f"""
    if __name__ == "__main__":
        net = nn.ModuleDict({{"shared": nn.Linear(2, 2), "expert": nn.Linear(2, 2)}})
        torch.multiprocessing.start_processes(train, (net,), nprocs=2, start_method={method!r})
    """
    ran = run_program(tmp_path, TRAIN + start)
    assert (ran.status, ran.faults, (tmp_path / "best.pt").read_text()) == ("stopped", [], "precious")
    assert states(ran) == {"net.shared.weight": "gradient", "net.expert.weight": "unused"}
    assert {state.value for _, state in ran.tensor("net.expert.bias").ranks} == {"gradient", "unused"}
    assert ran.tensor("net.shared.weight").span.line > 1
    assert "The ranks differ on `net.expert.weight` and 1 more" in ran.notes


def test_a_child_with_an_environment_of_its_own_is_followed(tmp_path):
    write(tmp_path, "child.py", TRAIN + "    train(0)\n", HEADER)
    write(tmp_path, "site/sitecustomize.py", "print('its own sitecustomize')")
    program = """
        import os, subprocess, sys
        subprocess.run([sys.executable, "child.py"], env={"PYTHONPATH": "site", "PYTHONUNBUFFERED": "1"}, check=True)
    """
    ran = run_program(tmp_path, program)
    assert (ran.status, ran.state("net.expert.weight"), ran.output) == (
        "stopped",
        "gradient",
        "its own sitecustomize\n",
    )
    assert "best.pt" not in snapshot(tmp_path)


def test_a_childs_exception_is_shown_on_its_own_line(tmp_path):
    program = """
        def train(rank):
            nn.Linear(2, 1)(torch.ones(3))

        if __name__ == "__main__":
            torch.multiprocessing.spawn(train)
    """
    assert run_program(tmp_path, program).faults == [("GP003", "nn.Linear(2, 1)(torch.ones(3))")]


def test_a_workers_exception_is_shown_on_its_own_line(tmp_path):
    program = """
        def collate(rows):
            return rows[99]

        if __name__ == "__main__":
            next(iter(torch.utils.data.DataLoader([1], num_workers=1, collate_fn=collate)))
    """
    ran = run_program(tmp_path, program)
    assert ran.faults == [("GP003", "return rows[99]")]
    assert ran.result.diagnostics[0].message == "IndexError: list index out of range"


@posix
def test_a_training_process_that_is_killed_is_named(tmp_path):
    program = """
        import os

        def train(rank):
            nn.Linear(2, 1)(torch.ones(2)).backward()
            os.kill(os.getpid(), 9)

        torch.multiprocessing.start_processes(train, start_method="fork")
    """
    (failure,) = run_program(tmp_path, program).result.diagnostics
    assert (failure.span.line, failure.message) == (5, "A process that trained was killed or crashed")


def test_spawned_workers_get_what_plain_python_gives_them(tmp_path):
    write(tmp_path, "rows.py", "import numpy\ndef pair(convert):\n    return convert(numpy.ones(2, 'f'))\n")
    cell = f"""{HEADER}
import rows
options = dict(num_workers=1, multiprocessing_context="spawn", batch_size=None, collate_fn=rows.pair)
net = nn.Linear(2, 1)
for batch in torch.utils.data.DataLoader([torch.from_numpy], **options):
    net(batch).backward()
"""
    notebook = {"nbformat": 4, "metadata": {}, "cells": [{"cell_type": "code", "metadata": {}, "source": cell}]}
    ran = run_file(tmp_path, write(tmp_path, "main.ipynb", json.dumps(notebook)))
    assert (ran.status, ran.state("net.weight"), ran.notes) == ("finished", "gradient", "")


@posix
def test_torchrun_merges_the_ranks_of_ddp(tmp_path):
    wrap = "    train(nn.parallel.DistributedDataParallel(Net(), find_unused_parameters=True))\n"
    ran = torchrun(tmp_path, DISTRIBUTED.format(uses_spare=[0]) + wrap)
    assert (ran.status, ran.faults) == ("stopped", [])
    assert list(states(ran).items()) == [
        ("model.module.body.weight", "gradient"),
        ("model.module.head.weight", "gradient"),
        ("model.module.spare.weight", "unused"),
    ]
    assert "gradient on rank 0; unused on rank 1." in ran.notes


@posix
@pytest.mark.parametrize("kind", ["fully_shard", "flat", "flat with original parameters", "tensor parallel"])
def test_sharded_parameters_are_named_and_judged(tmp_path, kind):
    if (kind != "flat" and not has_torch("2.6")) or not has_torch("2.2"):
        pytest.skip("this torch cannot shard so on a CPU")
    shard = """
    from torch.distributed import device_mesh, fsdp
    from torch.distributed.tensor import parallel
    net, mesh = Net(), device_mesh.init_device_mesh("cpu", (2,))
    """
    flat = "net = fsdp.FullyShardedDataParallel(net, device_id=torch.device('cpu'), use_orig_params={})"
    shard += {
        "fully_shard": "fsdp.fully_shard(net.body, mesh=mesh), fsdp.fully_shard(net, mesh=mesh), net.to('cpu')",
        "flat": flat.format(False),
        "flat with original parameters": flat.format(True),
        "tensor parallel": "parallel.parallelize_module(net, mesh, dict(body=parallel.ColwiseParallel(), "
        "head=parallel.RowwiseParallel()))",
    }[kind]
    ran = torchrun(tmp_path, DISTRIBUTED.format(uses_spare=[]) + shard + "\n    train(net)\n")
    assert (ran.status, ran.faults) == ("stopped", []), ran.output
    assert states(ran) == {"net.body.weight": "gradient", "net.head.weight": "gradient", "net.spare.weight": "unused"}
    assert (len(ran.result.parameters), ran.tensor("net.head.weight").shape) == (6, (2, 4))
    assert ran.text(ran.tensor("net.head.weight").span) == "nn.Linear(4, 2)"
    assert "could not be followed" not in ran.notes
