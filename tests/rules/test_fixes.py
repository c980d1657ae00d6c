"""Fixes on spellings that the rules' own examples do not show."""

import pytest

from support.judging import diagnose, failure_of, fixed

START = "import torch\nw = torch.ones(2, requires_grad=True)\n"
SCALED = START + 'optimizer, scaler = torch.optim.SGD([w], lr=1), torch.amp.GradScaler("cpu")\nloss = w.sum()\n'


@pytest.mark.parametrize("dtype", ["torch.float32", "{32: torch.float32}[32]", "{0} and torch.float32"])
def test_a_removed_wrapper_leaves_its_conversion_as_written(dtype):
    text = f"{START}torch.tensor(w * 2, dtype={dtype}).sum().backward()\n"
    (found,) = diagnose(text)
    assert fixed(text, found.fixes[0]) == f"{START}(w * 2).to(dtype={dtype}).sum().backward()\n"
    assert failure_of(fixed(text, found.fixes[0])) is None


@pytest.mark.parametrize(
    ("call", "repaired"),
    [
        ("loss.backward()", ["scaler.scale(loss).backward()"]),
        ("torch.autograd.backward(loss)", []),
        ("[loss.backward][0]()", []),
    ],
)
def test_only_the_loss_itself_is_handed_to_the_scaler(call, repaired):
    text = f"{SCALED}{call}\nscaler.step(optimizer)\nscaler.update()\n"
    (found,) = diagnose(text)
    assert found.code == "GP406"
    assert [fixed(text, fix) for fix in found.fixes] == [text.replace(call, each) for each in repaired]


STEP = "for _ in range(3):\n    loss = w.norm()\n    loss.backward()\n"


@pytest.mark.parametrize(
    "stored",
    ['record = {"loss": loss, "epoch": 1}\n    kept.append(record)', 'kept.append({"loss": loss, "epoch": 1})'],
)
def test_a_stored_dict_has_its_tensors_detached(stored):
    text = f"{START}kept = []\n{STEP}    {stored}\nassert kept[0]['loss'].grad_fn is None and kept[0]['epoch'] == 1\n"
    (found,) = diagnose(text)
    repaired = fixed(text, found.fixes[0])
    assert (found.code, failure_of(repaired), diagnose(repaired)) == ("GP506", None, [])


def test_a_stored_object_is_not_detached():
    text = f"{START}class Record:\n    pass\nkept = []\n{STEP}    r = Record()\n    r.loss = loss\n    kept.append(r)\n"
    assert [(each.code, each.fixes) for each in diagnose(text)] == [("GP506", ())]


def test_a_clamped_value_is_copied_into_the_optimised_tensor():
    step = "for _ in range(5):\n    opt.zero_grad()\n    w.sum().backward()\n    opt.step()\n    w = w.clamp(-2, 2)\n"
    text = f"{START}opt = torch.optim.SGD([w], lr=1)\n{step}assert w[0] == -2\n"
    (found,) = diagnose(text)
    assert failure_of(text) is not None
    assert failure_of(fixed(text, found.fixes[0])) is None


def test_a_state_that_the_loss_needs_is_detached_where_it_is_read_again():
    text = (
        "import torch\nclass Cell(torch.nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        "        self.gru, self.state = torch.nn.GRUCell(2, 2), torch.zeros(2)\n    def forward(self, x):\n"
        "        self.state = self.gru(x, self.state)\n        return self.state.sum()\n"
        "cell = Cell()\nfor _ in range(3):\n    cell(torch.ones(2)).backward()\n"
    )
    (found,) = diagnose(text)
    assert fixed(text, found.fixes[0]) == text.replace("(x, self.state)", "(x, self.state.detach())")
    assert failure_of(fixed(text, found.fixes[0])) is None


ACTOR_CRITIC = """\
import torch
actor, critic = torch.nn.Linear(2, 2), torch.nn.Linear(2, 1)
acting, judging = torch.optim.SGD(actor.parameters(), lr=0.1), torch.optim.SGD(critic.parameters(), lr=0.1)
for state in torch.ones(3, 2):
    value = critic(actor(state))
    actor_loss = -value.mean()
    judging.zero_grad()
    critic(state).pow(2).mean().backward()
    judging.step()
    acting.zero_grad()
    actor_loss.backward()
    acting.step()
"""


@pytest.mark.parametrize(("read", "passes"), [("pass", 1), ("print(value)", 2)])
def test_a_forward_pass_moves_behind_the_step_unless_it_is_read_before(read, passes):
    text = ACTOR_CRITIC.replace("    judging.step()", f"    {read}\n    judging.step()")
    (found,) = diagnose(text)
    repaired = fixed(text, found.fixes[0])
    assert "modified by an inplace operation" in failure_of(text)
    assert (failure_of(repaired), diagnose(repaired), repaired.count("value =")) == (None, [], passes)


@pytest.mark.parametrize("change", ["state = state + 1", "value = value * 2"])
def test_a_forward_pass_whose_variables_change_is_not_moved(change):
    (found,) = diagnose(ACTOR_CRITIC.replace("    judging.step()", f"    {change}\n    judging.step()"))
    assert (found.code, found.fixes) == ("GP505", ())


@pytest.mark.parametrize(
    "text",
    [
        "def f(x):\n    x.transpose(0, 1)\n    return x",
        "def f(loss_layer):\n    loss = loss_layer.backward()\n    return loss",
    ],
)
def test_a_guess_that_it_is_a_tensor_earns_no_bulk_fix(text):
    (found,) = diagnose(f"import torch\n{text}\n")
    assert {fix.safety.value for fix in found.fixes} == {"manual"}


TRAINED = """import torch
model = torch.nn.Sequential(torch.nn.Linear(2, 64), torch.nn.Dropout())
optimizer, x, modes = torch.optim.SGD(model.parameters(), lr=0.1), torch.ones(2), []
def predict(net):
    with torch.no_grad():
        modes.append(net.training)
        print(net(x).argmax())
for epoch in range(2):
    optimizer.zero_grad()
    modes.append(model.training)
    model(x).sum().backward()
    optimizer.step()
    {}
assert modes == [True, False] * 2
"""
MASKED = START + "d = w - torch.tensor([1.0, 0.0])\n{}.sum().backward()\nassert w.grad.isfinite().all()\n"


@pytest.mark.parametrize(
    "text",
    [
        TRAINED.format("predict(model)"),
        TRAINED.format("model.eval(); predict(model)"),
        MASKED.format("torch.where(d > 0, w / d, 0)"),
        MASKED.format("torch.where(d == 0, 0, d.log())"),
    ],
)
def test_a_mode_is_set_and_an_operand_is_masked(text):
    (found,) = diagnose(text)
    repaired = fixed(text, found.fixes[0])
    assert failure_of(text) is not None
    assert (failure_of(repaired), diagnose(repaired)) == (None, [])
