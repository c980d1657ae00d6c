"""Which steps count, what a norm means, and what a run may claim before training has begun."""

import pytest

from gradpath.runtime import Listener
from support.running import has_torch, run_program


@pytest.mark.skipif(not has_torch("2.4"), reason="this torch has no GradScaler for the CPU")
@pytest.mark.parametrize("fused", [False, True])
def test_under_a_gradscaler_norms_are_unscaled_and_skipped_steps_do_not_count(tmp_path, fused):
    program = f"""
        weight = nn.Parameter(torch.ones(1))
        optimizer = torch.optim.Adam([weight], fused={fused})
        scaler = torch.amp.GradScaler("cpu")
        for step in range(99):
            print(step)
            optimizer.zero_grad()
            loss = (weight * (torch.inf if step < 4 else 0.5)).sum()
            scaled = scaler.scale(loss)
            scaled.backward()
            scaler.step(optimizer)
            scaler.update()
    """
    ran = run_program(tmp_path, program)
    assert ran.output.split()[-1] == "6"
    assert [ran.tensor(name).grad_norm for name in ("weight", "loss", "scaled")] == [0.5, 1, 1]


def test_a_step_counts_once_and_only_with_a_gradient(tmp_path):
    program = """
        class Logged(torch.optim.SGD):
            def step(self):
                print("step")
                super().step()

        weight = nn.Parameter(torch.ones(1))
        torch.optim.SGD([weight], lr=0.1)
        optimizer = Logged([weight], lr=0.1)
        optimizer.step()
        while True:
            weight.sum().backward()
            optimizer.step()
    """
    assert run_program(tmp_path, program).output.count("step") == 4


def test_a_long_rollout_shows_progress_and_is_folded(tmp_path):
    program = """
        actor, critic = nn.RNNCell(2, 2), nn.Linear(2, 1)
        state, values = torch.zeros(2), torch.zeros(12_000)
        for t in range(len(values)):
            with torch.no_grad():
                state = actor(torch.ones(2), state)
                values[t] = (state * 2).tanh().sum()
        loss = critic(values[-2:]).sum()
        loss.backward()
    """
    progress = []
    ran = run_program(tmp_path, program, listener=Listener(progress.append))
    assert (ran.status, ran.state("critic.weight")) == ("finished", "gradient")
    if has_torch("2.4"):  # The cut goes through indexing, which torch 2.1 hides from a mode.
        assert ran.state("actor.weight_hh") == "cut"
    assert len(ran.result.graph.nodes) < 11_000
    assert any(phrase.startswith("no backward call yet, ") for phrase in progress)


def test_after_a_crash_layers_are_not_reached(tmp_path):
    program = """
        first, second, third = nn.Linear(2, 2), nn.Linear(3, 3), nn.Linear(3, 1)
        hidden = first(torch.ones(2))
        third(second(hidden)).backward()
    """
    ran = run_program(tmp_path, program)
    assert {tensor.state.value for tensor in ran.result.tensors} == {"not reached"}


def test_a_backward_call_that_is_expected_to_raise_is_no_fault_and_no_training(tmp_path):
    program = """
        weight = torch.ones(2, requires_grad=True)
        try:
            weight.detach().sum().backward()
        except RuntimeError:
            pass
    """
    ran = run_program(tmp_path, program)
    assert (ran.faults, ran.result.is_inconclusive) == ([], True)
    assert "every backward call raised" in ran.notes


def test_training_on_another_thread_is_not_taken_for_health(tmp_path):
    program = """
        import threading
        net = nn.Linear(2, 1)
        thread = threading.Thread(target=lambda: net(torch.ones(2)).backward())
        thread.start(), thread.join()
    """
    ran = run_program(tmp_path, program)
    assert (ran.result.is_inconclusive, ran.state("net.weight")) == (True, "gradient")
    assert "on another thread" in ran.notes


def test_a_derivative_for_another_purpose_is_no_training(tmp_path):
    program = """
        net, image = nn.Linear(2, 1), torch.ones(2, requires_grad=True)
        optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
        (saliency,) = torch.autograd.grad(net(image).sum(), image)
    """
    assert run_program(tmp_path, program).result.is_inconclusive


def test_a_run_that_ends_before_an_optimizers_turn_is_inconclusive(tmp_path):
    program = """
        critic, actor = nn.Linear(2, 1), nn.Linear(2, 1)
        first, second = (torch.optim.SGD(net.parameters(), lr=0.1) for net in (critic, actor))
        for _ in range(80):
            critic(torch.ones(2)).backward()
            first.step()
            first.zero_grad()
    """
    ran = run_program(tmp_path, program)
    assert (ran.state("actor.weight"), ran.result.summary.split(" · ")[:2]) == (
        "not reached",
        ["inconclusive", "2 of 4 parameters got gradients"],
    )


def test_the_stand_in_for_backward_is_not_the_programs_failure(tmp_path):
    ran = run_program(tmp_path, "\nscores = nn.Linear(2, 3)(torch.ones(2)).softmax(-1)\nscores[0] = 0\n")
    assert (ran.status, ran.faults, ran.result.is_inconclusive) == ("finished", [], True)
    assert "a call in its place raised" in ran.notes


def test_a_caught_backward_call_is_not_blamed_for_a_later_failure(tmp_path):
    program = """
        try: nn.Linear(2, 1)(torch.ones(2)).detach().backward()
        except RuntimeError: pass
        open("missing.csv")
    """
    ran = run_program(tmp_path, program)
    assert ran.faults == [("GP003", 'open("missing.csv")')]
    assert "graph was lost" not in ran.result.diagnostics[0].message


@pytest.mark.skipif(not has_torch("2.4"), reason="this torch does not swap tensors")
def test_a_parameter_can_be_swapped(tmp_path):
    program = """
        torch.__future__.set_swap_module_params_on_conversion(True)
        net = nn.Linear(2, 1)
        peek = net.weight.data
        net.double()(torch.ones(2).double()).backward()
    """
    ran = run_program(tmp_path, program)
    assert ran.result.summary.startswith("2 of 2 parameters got gradients"), ran.output
