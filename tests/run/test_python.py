"""`gradpath.watch`, `gradpath.trace` and `%%gradpath`, each in a process of its own."""

import subprocess
import sys

from support.running import needs
from support.watching import in_process, run_script

pytestmark = in_process

NET = """
    class Net(nn.Module):
        def __init__(self, cuts=False):
            super().__init__()
            self.body = nn.Linear(4, 8)
            self.norm = nn.BatchNorm1d(8)
            self.gate = nn.Linear(4, 8)
            self.head = nn.Linear(8, 1)
            self.cuts = cuts

        def forward(self, x):
            gate = self.gate(x).detach() if self.cuts else self.gate(x)
            return self.head(F.dropout(self.norm(self.body(x)), 0.1, self.training) * gate)

    def train(model, optimizer, steps):
        for _ in range(steps):
            x = torch.randn(16, 4)
            optimizer.zero_grad()
            F.mse_loss(model(x), x[:, :1]).backward()
            optimizer.step()

    def message_of(action):
        try:
            action()
        except Exception as error:
            return f"{type(error).__name__}: {error}"
"""


def test_importing_gradpath_imports_nothing_else():
    question = "import sys, gradpath; print([m for m in sys.modules if m.startswith(('torch', 'gradpath.', 'libcst'))])"
    assert subprocess.run([sys.executable, "-c", question], capture_output=True, text=True).stdout == "[]\n"


def test_a_watch_judges_a_model_that_is_older_than_it(tmp_path):
    printed = run_script(
        tmp_path,
        NET
        + """
    model = Net(cuts=True)
    adam = torch.optim.Adam(model.parameters())
    with gradpath.watch(model) as run:
        assert "until its `with` block has ended" in message_of(run.to_json)
        train(model, adam, 5)
    gate = next(each for each in run.to_json()["tensors"] if each["name"] == "model.gate.weight")
    assert (gate["line"], gate["state"], gate["optimizer"], gate["moved"]) == (7, "cut", "adam", False), gate
    assert "<iframe" in run._repr_html_()
    print(message_of(run.assert_healthy), run, sep="\\n")

    model.cuts = False
    with gradpath.watch() as run:
        train(model, adam, 5)
    run.assert_healthy()
    assert {each["name"] for each in run.to_json()["layers"]} >= {"model", "model.gate"}

    with gradpath.watch(model) as run:
        model(torch.ones(2, 4))
    assert message_of(run.assert_healthy).startswith("AssertionError: Inconclusive. No training was seen")
    assert message_of(lambda: gradpath.watch(adam)) == "TypeError: gradpath.watch() takes a torch.nn.Module, not Adam"
    """,
    )
    assert printed.startswith("AssertionError: Faulty: 1 cause found in 5 steps.\nmain.py:12:16: GP207 `model.gate`")
    assert "\nFaulty: 1 cause found in 5 steps.\n\nmain.py:12:16: warning GP207" in printed


def test_a_watch_adds_the_checkers_findings_on_its_own_models_set_up(tmp_path):
    run_script(
        tmp_path,
        NET
        + """
    misspelt, sound = Net(), Net()
    for weight in misspelt.body.parameters():
        weight.require_grad = False
    print("ready")

    with gradpath.watch(misspelt) as run:
        train(misspelt, torch.optim.SGD(misspelt.parameters(), 0.1), 3)
    assert [cause["code"] for cause in run.to_json()["causes"]] == ["GP308"]

    with gradpath.watch(sound) as run:
        train(sound, torch.optim.SGD(sound.parameters(), 0.1), 3)
    run.assert_healthy()
    """,
    )


def test_a_watch_changes_no_result_and_leaves_torch_as_it_was(tmp_path):
    run_script(
        tmp_path,
        NET
        + """
    import contextlib
    from torch.optim import lr_scheduler

    def outcome(context):
        torch.manual_seed(1)
        model, encoder = Net(), nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
        optimizer = torch.optim.AdamW(model.parameters())
        with context:
            train(model, optimizer, 40)
            train(torch.compile(model, backend="aot_eager"), optimizer, 3)
            with torch.no_grad():
                encoded = encoder(torch.randn(2, 3, 8))
        assert not any(each._backward_hooks for each in model.parameters())
        return [*model.state_dict().values(), encoded, torch.rand(1)]

    def state():
        owners = torch, nn.Module, nn.Parameter, nn.MultiheadAttention, torch.optim.Optimizer, lr_scheduler.LRScheduler
        return [dict(vars(owner)) for owner in owners], torch.overrides._get_current_function_mode_stack()

    plain = outcome(contextlib.nullcontext())
    before = state()
    assert all(map(torch.equal, plain, outcome(gradpath.watch())))
    with contextlib.suppress(ZeroDivisionError), gradpath.watch() as run:
        1 / 0
    assert state() == before
    assert (run.to_json()["status"], run.to_json()["verdict"]) == ("raised", "faulty")
    """,
    )


def test_memory_stays_flat_over_ten_thousand_steps(tmp_path):
    run_script(
        tmp_path,
        """
    import gc, sys
    model = nn.Linear(2, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1)
    counts = {}
    with gradpath.watch(model) as run:
        for step in range(1, 10_001):
            model.train()
            optimizer.zero_grad()
            nn.MSELoss()(model(torch.randn(4, 2)), torch.randn(4, 1)).sqrt().backward()
            optimizer.step()
            schedule.step()
            if step in (2_000, 10_000):
                gc.collect()
                counts[step] = sys.getallocatedblocks()
    assert counts[10_000] - counts[2_000] < 1_000, counts
    run.assert_healthy()
    assert run.to_json()["steps"] == 10_000
    """,
    )


def test_a_trace_leaves_everything_as_it_was(tmp_path):
    run_script(
        tmp_path,
        NET
        + """
    model, source = Net(), torch.randn(16, 4, requires_grad=True)
    x = source.exp()
    model.head.weight.grad = gradient = torch.ones(1, 8)
    before = {name: value.clone() for name, value in model.state_dict().items()}
    random = torch.get_rng_state()
    with torch.no_grad():
        gradpath.trace(model, x=x).assert_healthy()
    assert all(torch.equal(before[name], value) for name, value in model.state_dict().items())
    assert model.head.weight.grad is gradient and gradient.eq(1).all() and model.body.weight.grad is None
    assert source.grad is None and torch.equal(random, torch.get_rng_state())
    x.sum().backward()

    for cutting in (Net(cuts=True), Net(cuts=True).eval()):
        assert "main.py:12:16: GP207 `cutting.gate`" in message_of(gradpath.trace(cutting, x).assert_healthy)
    assert message_of(lambda: gradpath.trace(model, torch.ones(3))).startswith("RuntimeError")
    assert model.head.weight.grad is gradient
    """,
    )


@needs("ipykernel")
def test_the_magic_watches_a_cell_of_a_live_kernel(tmp_path):
    run_script(
        tmp_path,
        f"""
    import sys, textwrap
    from jupyter_client.manager import start_new_kernel

    manager, client = start_new_kernel()

    def execute(cell):
        outputs = []
        reply = client.execute_interactive(textwrap.dedent(cell).strip(), output_hook=outputs.append, timeout=300)
        shown = [each["content"]["data"] for each in outputs if "data" in each["content"]]
        return reply["content"], shown

    try:
        execute("import torch; from torch import nn; import torch.nn.functional as F\\n%load_ext gradpath")
        execute({NET!r} + "    model = Net(cuts=True); optimizer = torch.optim.Adam(model.parameters())")
        reply, (value, run) = execute("%%gradpath\\ntrain(model, optimizer, 4)\\nkept = 7\\nkept * 6")
        assert (reply["status"], value["text/plain"]) == ("ok", "42")
        assert "In[2]:11:16: warning GP207 `model.gate`" in run["text/plain"], run["text/plain"]
        assert "<iframe" in run["text/html"] and "model.gate" in run["text/html"]

        reply, (run,) = execute("%%gradpath\\nmodel.cuts = False\\ntrain(model, optimizer, kept)\\n1 / 0")
        assert reply["ename"] == "ZeroDivisionError" and "In[4]:4:1: error GP003" in run["text/plain"], run
    finally:
        manager.shutdown_kernel(now=True)
    """,
    )
