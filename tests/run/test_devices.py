"""Placement and fallback. Without a GPU, torch's `meta` device plays one: it too refuses `.numpy()` and mixing."""

import pytest
import torch

from gradpath.runtime import RunError
from gradpath.runtime.probe.hosting.devices import choose
from support.running import run_program, write

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

NAMES_NO_DEVICE = """
    net = nn.Linear(3, 1)
    for batch in torch.utils.data.DataLoader(torch.rand(4, 3), batch_size=2, shuffle=True):
        loss = net(batch).sum()
        loss.backward()
"""
NEEDS_THE_CPU = NAMES_NO_DEVICE + "    loss.detach().numpy()\n"
FAKE_GPU = """
    import os
    if os.environ.get("CUDA_VISIBLE_DEVICES") != "-1":
        import torch
        set_default_device = torch.set_default_device
        torch.cuda.is_available = lambda: True
        torch.cuda.device_count = lambda: 1
        torch.cuda.set_device = lambda device: None
        torch.set_default_device = lambda device: set_default_device("meta")
"""
SIMPLE = "\nnet = nn.Linear(3, 1)\nloss = net(torch.rand(3)).sum()\nloss.backward()\n"


@pytest.fixture
def fake_gpu(tmp_path, monkeypatch):
    write(tmp_path, "site/sitecustomize.py", FAKE_GPU)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))


def test_auto_takes_the_best_device():
    assert choose("auto", ["cuda:0", "cuda:1", "cpu"]) == choose("cuda", ["cuda:0", "cpu"]) == "cuda:0"
    assert choose("auto", ["mps", "cpu"]) == "mps"


def test_code_that_names_no_device_is_placed(tmp_path, fake_gpu):
    ran = run_program(tmp_path, SIMPLE, device="auto")
    assert (ran.status, ran.result.device, ran.tensor("net.weight").device) == ("finished", "meta", "meta")


def test_placement_that_breaks_the_code_is_undone(tmp_path, fake_gpu):
    ran = run_program(tmp_path, SIMPLE + "loss.detach().numpy()\n", device="auto")
    assert (ran.status, ran.result.device, ran.faults) == ("finished", "cpu", [])
    assert "With every tensor on cuda:0 the code failed (TypeError: can't convert meta" in ran.notes


def test_running_out_of_memory_falls_back_to_the_cpu(tmp_path, fake_gpu):
    program = SIMPLE + "if torch.cuda.is_available(): raise torch.cuda.OutOfMemoryError('CUDA out of memory.')\n"
    ran = run_program(tmp_path, program, device="auto")
    assert (ran.status, ran.result.device, ran.state("net.bias")) == ("finished", "cpu", "gradient")
    assert "Memory ran out on cuda:0" in ran.notes


def test_the_whole_chain_of_an_exception_decides(tmp_path, fake_gpu):
    program = """
        try:
            torch.ones(1).numpy()
        except TypeError as error:
            raise KeyError("the batch could not be logged") from error
        weight = torch.ones(1, requires_grad=True)
    """
    ran = run_program(tmp_path, program, device="auto")
    assert (ran.status, ran.result.device) == ("finished", "cpu")


@pytest.mark.parametrize("mistake", ["net.to(device)", "raise ValueError('no such cuda device in the config')"])
def test_a_word_in_a_message_repeats_nothing(tmp_path, fake_gpu, mistake):
    ran = run_program(tmp_path, f"\nnet = print('begun') or nn.Linear(1, 1)\n{mistake}\n", device="auto")
    assert (ran.status, ran.output.splitlines().count("begun"), ran.notes) == ("raised", 1, "")


def test_a_worker_keeps_to_the_cpu_and_so_does_a_program_that_places_its_model(tmp_path, fake_gpu):
    program = """
        def where():
            print(torch.ones(1).device)

        if __name__ == "__main__":
            where()
            worker = torch.multiprocessing.Process(target=where)
            worker.start(), worker.join()
            nn.Identity().to("cpu")
            where()
    """
    assert run_program(tmp_path, program, device="auto").output.split() == ["meta", "cpu", "cpu"]


def test_code_that_asks_for_cuda_runs_on_the_cpu(tmp_path):
    program = """
        from torch.utils.checkpoint import checkpoint
        net = nn.Linear(3, 1).cuda()
        batch = torch.rand(3, device="cuda:0") + torch.rand(3).to("cuda") + torch.cuda.FloatTensor(3).zero_()
        block = lambda x: net.to(torch.device("cuda"))(x.pin_memory().cuda(non_blocking=True))
        checkpoint(block, batch, use_reentrant=False).backward()
        torch.cuda.synchronize()
    """
    ran = run_program(tmp_path, program)
    assert (ran.status, ran.result.device, ran.state("net.weight")) == ("finished", "cpu", "gradient")
    assert ran.notes == "The code asks for cuda, and ran on cpu instead."


def test_a_device_that_is_absent_is_an_error(tmp_path):
    with pytest.raises(RunError, match="there is no device cuda:99 here"):
        run_program(tmp_path, "", device="cuda:99")
    with pytest.raises(RunError, match="unknown device `tpu`"):
        run_program(tmp_path, "", device="tpu")


@cuda
def test_on_cuda_code_that_names_no_device_runs_there(tmp_path):
    ran = run_program(tmp_path, NAMES_NO_DEVICE, device="auto")
    assert (ran.result.device, ran.tensor("loss").device, ran.state("net.weight")) == ("cuda:0", "cuda:0", "gradient")


@cuda
def test_on_cuda_numpy_falls_back(tmp_path):
    ran = run_program(tmp_path, NEEDS_THE_CPU, device="auto")
    assert (ran.status, ran.result.device) == ("finished", "cpu")
    assert "With every tensor on cuda:0" in ran.notes


@cuda
def test_on_cuda_running_out_of_memory_falls_back(tmp_path):
    program = NAMES_NO_DEVICE + "    if loss.is_cuda: torch.empty(2**45)\n"
    assert "Memory ran out" in run_program(tmp_path, program, device="auto").notes


@cuda
def test_on_cuda_a_cpu_script_with_workers_runs(tmp_path):
    program = """
        if __name__ == "__main__":
            net = nn.Linear(3, 2)
            rows = [(row, 1) for row in torch.rand(4, 3)]
            for batch, labels in torch.utils.data.DataLoader(rows, batch_size=2, num_workers=1):
                F.cross_entropy(net(batch), labels).backward()
    """
    ran = run_program(tmp_path, program, device="auto")
    assert (ran.status, ran.state("net.weight"), ran.faults) == ("finished", "gradient", [])


@cuda
def test_on_cuda_norms_are_right_and_backward_waits_for_none(tmp_path):
    program = """
        from torch.utils.checkpoint import checkpoint
        net = nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 1)).cuda()
        tiny = torch.ones(1, device="cuda", requires_grad=True)
        batch = torch.rand(4, 8, device="cuda", requires_grad=True)
        loss = checkpoint(net, batch, use_reentrant=True).sum() + 1e-30 * tiny.sum()
        loss.register_hook(lambda _: torch.cuda.set_sync_debug_mode("error"))
        done = lambda: torch.cuda.set_sync_debug_mode("default")
        loss.register_hook(lambda _: torch.autograd.Variable._execution_engine.queue_callback(done))
        loss.backward()
        print(net[0].weight.grad.norm().item())
    """
    ran = run_program(tmp_path, program, device="auto")
    assert ran.tensor("net[0].weight").grad_norm == pytest.approx(float(ran.output))
    assert ran.tensor("tiny").grad_norm == pytest.approx(1e-30, abs=0, rel=1e-3)
