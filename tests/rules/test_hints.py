"""What holds but changes nothing is a hint. Each program is one replacement away from a warning."""

import pytest

from gradpath_rules.diagnostic import Severity
from support.judging import diagnose, failure_of

PRELUDE = "import copy, torch\nfrom torch import nn\n"

MOVED = """
def build(device, other):
    scale = torch.zeros(2, device=device)
    scale.to(device)
    return scale
"""
VIEWED = """
layer = nn.RNN(4, 4)
x = torch.ones(2, 1, 4)
x.view(2, 1, 4)
print(layer(x))
"""
ASSIGNED = """
w = torch.ones(2, requires_grad=True)
slope = w.sum().backward()
print(w.grad)
"""
MOVED_AGAIN = """
def optimise(device, other):
    content = torch.rand(2).to(device)
    image = content.clone().requires_grad_(True).to(device)
    return torch.optim.Adam([image])
"""
MISSPELT = """
table = torch.zeros(2)
table.require_grad = False
"""
SERVED = """
def load():
    model = nn.Linear(2, 2)
    model.eval()
    model.requires_grad_ = False
    return model
"""
SERVED_OPAQUE = "class Net(nn.Module):\n    def __init__(self):\n        self.fc = nn.Linear(2, 2)\n" + SERVED.replace(
    "nn.Linear(2, 2)", "Net()"
)
MEASURED = """
model = nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
model.eval()
for x in torch.ones(9, 2):
    optimizer.zero_grad()
    model(x).sum().backward()
"""
REFRESHED = """
class Holder(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Linear(2, 1)
class Agent(nn.Module):
    def __init__(self):
        super().__init__()
        self.online, self.lagged = Holder(), Holder()
agent = Agent()
optimizer = torch.optim.SGD(agent.online.parameters(), lr=0.1)
agent.lagged.body = copy.deepcopy(agent.online.body)
for x in torch.ones(9, 2):
    optimizer.zero_grad()
    (agent.online.body(x) - agent.lagged.body(x)).sum().backward()
    optimizer.step()
"""
RESET = """
cell = nn.GRUCell(2, 2)
for trial in range(100):
    state = torch.zeros(2)
    for step in range(5):
        w = torch.ones(2, requires_grad=True)
        w.sum().backward()
        state = cell(w.grad, state)
"""
WRAPPED = """
from data import batches
for words in batches():
    torch.LongTensor(words).float().sum().backward()
"""
PER_BATCH = """
def train(model, loader, optimizer, parts, epochs):
    for batch in loader:
        total = 0
        for part in parts:
            loss = model(part).sum()
            loss.backward()
            total += loss
"""
ENSEMBLE = """
def train(models, optimizers, x, count):
    total = 0
    for index in range(count):
        loss = models[index](x).sum()
        loss.backward()
        optimizers[index].step()
        optimizers[index].zero_grad()
        total += loss
"""
SUMMED = """
def weigh(x):
    weights = torch.relu(x)
    torch.sum(weights)
    return weights
"""
NORMALISED = """
class Net(nn.Module):
    def forward(self, x):
        return nn.LayerNorm(4, 4)(x)
"""
SPARE_SCHEDULER = """
model = nn.Linear(2, 1)
optimizer, other = (torch.optim.SGD(model.parameters(), lr=0.1) for _ in range(2))
used = torch.optim.lr_scheduler.StepLR(optimizer, 1)
spare = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
for _ in range(3):
    optimizer.zero_grad()
    model(torch.ones(2)).backward()
    optimizer.step()
    used.step()
"""
CHOSEN = """
def choose(x):
    return torch.relu(x)
choose(torch.ones(2)).long()
"""
LEAF = """
class Policy(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.log_temperature = nn.Linear(2, 1), torch.zeros(1, requires_grad=True)
    def forward(self, x):
        return self.fc(x) * self.log_temperature
policy = Policy()
optimizer = torch.optim.SGD(policy.parameters(), lr=0.1)
policy(torch.ones(2)).backward()
print(optimizer)
"""
SWITCHED_OFF = SPARE_SCHEDULER.replace("StepLR(optimizer", "StepLR(other") + "    # spare.step()\n"
CAST = """
def prepare(x):
    y = torch.relu(x)
    y.float()
    return y
"""
LET_GO = """
y = nn.Linear(2, 2)(torch.ones(2))
y.detach()
print(y)
"""
BY_PRODUCT = """
w = torch.ones(2, requires_grad=True)
first_loss, second_loss = judge(w)
first_loss = w.mean()
first_loss.backward()
"""
WRITTEN = """
table = torch.zeros(2, 2).long()
table.fill_(1).double()
"""
OWN_MOVE = """
class Net(nn.Module):
    def __init__(self):
        table = torch.zeros(2)
        table.cuda()
        self.register_buffer("table", table)
"""
SPARE = """
class Net(nn.Module):
    def __init__(self):
        self.main, self.side = nn.Linear(2, 2), nn.Linear(2, 2)
    def forward(self, x):
        extra = self.side(x)
        return self.main(x)  # + extra
"""
TWICE = """
class Net(nn.Module):
    def __init__(self):
        self.first = nn.Linear(2, 2)
        self.second = nn.Linear(2, 2)
    def forward(self, x):
        # x = self.second(x)
        x = self.first(x)
        return self.first(x)
"""
UNFINISHED = """
class Net(nn.Module):
    def __init__(self):
        self.layers = [nn.Linear(2, 2)]
    def forward(self, x):
        pass
"""
JUDGE = """
class ContentLoss(nn.Module):
    def __init__(self):
        self.features = nn.Linear(2, 2)
        self.features.requires_grad = False
"""
DROPPED = """
class Net(nn.Linear):
    def forward(self, x):
        return nn.functional.dropout(super().forward(x))
net = Net(2, 2)
net(torch.ones(2)).sum().backward()
net.train()
"""
TIMED = """
def benchmark(w, optimizer):
    began = time.perf_counter()
    for _ in range(9):
        w.sum().backward()
        optimizer.step()
"""
WEIGHTLESS = """
class Shuffle(nn.Module):
    def __init__(self):
        super().__init__()
        self.requires_grad = False
        self.part = nn.ReLU()
torch.optim.SGD(Shuffle().parameters(), lr=1).step()
"""
THAWED = """
head = nn.Linear(2, 2)
head.requires_grad = True
"""
LOGGED = """
def train(model, loader):
    history = []
    for step, batch in enumerate(loader):
        loss = model(batch).sum()
        loss.backward()
        if step % 100 == 0:
            history.append(loss)
"""
UPDATED = """
def update(model, batch, steps):
    total = 0
    for _ in range(steps):
        loss = model(batch).sum()
        loss.backward()
        total += loss
"""
TAPPED = """
class Net(nn.Module):
    def __init__(self):
        self.body, self.head = nn.Linear(2, 2), nn.Linear(2, 2)
    def forward(self, x):
        x = self.body(x)
        features = x
        x = self.head(x)
        return features
Net()(torch.ones(2)).sum().backward()
"""
HEADED = TAPPED.replace("features = x", "features = x.relu()").replace("sum().backward()", "tolist()")
WIDENED = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.adapter = nn.Linear(2, 1), None
    def forward(self, x):
        if x.shape[-1] != 2:
            self.adapter = nn.Linear(3, 2)
            x = self.adapter(x)
        return self.body(x)
net = Net()
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
net(torch.load("batch.pt")).sum().backward()
optimizer.step()
"""
PRUNED = """
class Gate(nn.Module):
    def forward(self, x, is_final):
        mask = torch.sigmoid(x)
        if is_final:
            mask[0] = 0
        return mask
"""
TOURED = "x = torch.ones(2)\nx.mul(2)\nx.add(1)\nx.div(3)\nprint(x)\n"
FILLED = "def label(device):\n    x = torch.zeros(2)\n    x.fill_(1).long().to(device)\n    return torch.cat([x, x])\n"
SHELVED = """
model = nn.Linear(2, 2)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
loss_edges = model(torch.ones(2)).diff().abs().sum()
penalty = model.weight.square().sum()  # + loss_edges
penalty.backward()
optimizer.step()
"""
ROOTED = """
class Distance(nn.Module):
    def forward(self, x):
        return x.sum(-1).clamp(min=0).sqrt()
print()
"""
TWICE_CUT = """
def fit(net, optimizer, x):
    scores = net(x).detach()
    penalty = (scores * 2).detach().square().sum()
    (net(x).sum() + penalty).backward()
    optimizer.step()
"""
CAST_AND_MOVED = "def mask(x, device):\n    bias = torch.zeros(2)\n    bias.to(dtype=x.dtype, device=device)\n"
UNSQUEEZED = "x = torch.ones(2, 2)\nx.unsqueeze(-1)\nprint(x.reshape(4))\n"
ONE_SCORE = """
import settings
model = nn.Linear(2, 1)
scores = model(torch.ones(3, 2))
if settings.task == "classes":
    if settings.is_soft:
        scores = scores.log_softmax(-1)
scores.sum().backward()
"""
MARKED = """
class Shift(nn.Linear):
    def __init__(self):
        super().__init__(2, 2)
        self.requires_grad = False
print()
"""

PAIRS = {
    "a value that a notebook showed": (
        "GP101",
        "total = torch.ones(2).sum()\ntotal / 2\nprint()",
        "print()",
        "print(total)",
    ),
    "a head past the features": ("GP107", TAPPED, "features = x", "features = x.relu()"),
    "a head that nothing trains": ("GP107", HEADED, "tolist()", "sum().backward()"),
    "a layer for another width": ("GP305", WIDENED, "x.shape[-1] != 2", "self.adapter is None"),
    "a write that training may skip": ("GP503", PRUNED, "if is_final", "if True"),
    "a conversion after a fill": ("GP101", FILLED, "fill_(1)", "relu()"),
    "a term that is commented out": ("GP407", SHELVED, "  # + loss_edges", ""),
    "a root that nothing differentiates": (
        "GP601",
        ROOTED,
        "print()",
        "Distance()(nn.Parameter(torch.ones(2))).backward()",
    ),
    "a cast that also moves": ("GP101", CAST_AND_MOVED, "dtype=x.dtype, ", ""),
    "an axis that a reshape undoes": ("GP101", UNSQUEEZED, "reshape(4)", "sum(-1)"),
    "a softmax for another task": ("GP603", ONE_SCORE, "if settings.is_soft", "if True"),
    "a spare list of layers": ("GP301", UNFINISHED.replace("pass", "return x"), "return x", "return self.layers[0](x)"),
    "a class that freezes itself": ("GP308", MARKED, "print()", "torch.optim.SGD(Shift().parameters(), lr=1).step()"),
    "a freeze of a module without weights": ("GP308", WEIGHTLESS, "ReLU()", "PReLU()"),
    "a thaw of what is not frozen": ("GP308", THAWED, "(2, 2)", "(2, 2).requires_grad_(False)"),
    "a loss that is seldom kept": ("GP506", LOGGED, "step % 100 == 0", "step"),
    "a total for one update": ("GP506", UPDATED, "range(steps)", "range(steps.epochs)"),
    "a total for each batch": ("GP506", PER_BATCH, "batch in loader", "epoch in epochs"),
    "a cast to the usual type": ("GP101", CAST, "y.float()", "y.to(x.device)"),
    "a move of a model's output": (
        "GP101",
        CAST.replace("float", "cuda").replace("torch.relu", "nn.Linear(2, 2)"),
        "nn.Linear(2, 2)(x)",
        "x.unsqueeze(0)",
    ),
    "a detach of what is not trained through": ("GP101", LET_GO, "print(y)", "y.sum().backward()"),
    "a loss that comes with another": (
        "GP407",
        BY_PRODUCT,
        "first_loss, second_loss = judge(w)",
        "first_loss = w.norm()",
    ),
    "a total over an ensemble": ("GP506", ENSEMBLE, "optimizers[index]", "optimizers[0]"),
    "a sum that was only looked at": ("GP101", SUMMED, "weights", "loss"),
    "a normalisation built for one call": ("GP303", NORMALISED, "LayerNorm", "Linear"),
    "a spare scheduler": ("GP413", SPARE_SCHEDULER, "StepLR(optimizer", "StepLR(other"),
    "an expansion": ("GP101", SUMMED.replace("torch.sum(weights)", "weights.expand_as(x)"), "expand_as", "mul"),
    "a cast of a call's result": ("GP101", CHOSEN, "long()", "exp()"),
    "a reshape after a write": ("GP101", WRITTEN.replace("double()", "reshape(4)"), "fill_", "add"),
    "a cast to another's type": ("GP101", MOVED.replace("to(device)", "to(other.dtype)"), ".dtype", ".device"),
    "a leaf that a caller may optimise": ("GP302", LEAF, "print(optimizer)", "optimizer.step()"),
    "a scheduler that is switched off": ("GP413", SWITCHED_OFF, "# spare.step()", ""),
    "a cast after a write": ("GP101", WRITTEN, "fill_", "add"),
    "a move that the module will make": ("GP101", OWN_MOVE, "__init__", "forward"),
    "an output whose use is commented out": ("GP107", SPARE, "+ extra", "no extra here"),
    "a layer whose call is commented out": ("GP311", TWICE, "x = self.second(x)", "second pass"),
    "layers of a class that computes nothing": ("GP301", UNFINISHED, "pass", "return self.layers[0](x)"),
    "a freeze of a loss's network": ("GP308", JUDGE, "ContentLoss", "Classifier"),
    "dropout in a script without eval": ("GP414", DROPPED, "train()", "eval()"),
    "a loop that is timed": ("GP401", TIMED, "time.perf_counter()", "timetable()"),
    "a move to the same device": ("GP101", MOVED, "to(device)", "to(other)"),
    "a view that no operator needs": ("GP101", VIEWED, "nn.RNN", "nn.Linear"),
    "a None that is not read": ("GP102", ASSIGNED, "w.grad", "slope"),
    "a None that no attribute stands for": ("GP102", ASSIGNED, "w.grad", "w.slope"),
    "a move that cannot copy": ("GP304", MOVED_AGAIN, "(2).to(device)", "(2).to(device).to(other)"),
    "a target network": ("GP305", REFRESHED, "agent.online.parameters()", "agent.parameters()"),
    "a flag that has the value": ("GP308", MISSPELT, "False", "True"),
    "a freeze for inference": ("GP308", SERVED, "model.eval()", "model.train()"),
    "a freeze of a model that is not built": ("GP308", SERVED_OPAQUE, "model.eval()", "model.train()"),
    "a pass that measures": ("GP403", MEASURED, "model.eval()", "model.train()"),
    "a state that is soon reset": ("GP506", RESET, "range(5)", "range(5000)"),
    "indices made from data": ("GP205", WRAPPED, "(words)", "(nn.Linear(2, 2)(words))"),
}


def are_hints(text, code):
    return [each.severity is Severity.HINT for each in diagnose(PRELUDE + text, hints=True) if each.code == code]


@pytest.mark.parametrize(("code", "text", "harmless", "harmful"), PAIRS.values(), ids=PAIRS)
def test_only_harm_earns_a_warning(code, text, harmless, harmful):
    assert are_hints(text, code) == [True]
    assert are_hints(text.replace(harmless, harmful), code) == [False]


TRIED_OUT = "w = torch.ones(2, requires_grad=True)\nwith torch.no_grad():\n    y = w.sum()\ny.backward()\n"


@pytest.mark.parametrize(("more", "is_hint"), [("", True), ("torch.optim.SGD([w], lr=1).step()", False)])
def test_trying_autograd_out_in_a_notebook_earns_a_hint(more, is_hint):
    found = diagnose((PRELUDE, TRIED_OUT + more), hints=True)
    assert [(each.code, each.severity is Severity.HINT) for each in found] == [("GP208", is_hint)]
    assert are_hints(TRIED_OUT + more, "GP208") == [False]


def test_a_cell_that_ends_in_a_switch_of_the_grad_mode_switches_it():
    cells = (PRELUDE, "torch.set_grad_enabled(False)\nprint()", "torch.set_grad_enabled(True)")
    training = "nn.Linear(2, 1)(torch.ones(2)).backward()"
    assert diagnose((*cells, training)) == []
    assert [each.code for each in diagnose((*cells[:2], training))] == ["GP208"]


def test_a_discarded_product_is_not_assigned_to_its_setting():
    (found,) = diagnose(PRELUDE + "def scale(x, args):\n    args.rate * torch.relu(x)\n    return x\n")
    assert (found.message, found.fixes) == ("The result of `mul` is thrown away", ())


def test_numpy_is_said_to_raise_on_a_graph():
    text = (
        PRELUDE + "import numpy\nw = torch.ones(2, requires_grad=True)\nnumpy.sum([w * 2, w * 3], 0).sum().backward()"
    )
    assert [each.message.partition(":")[0] for each in diagnose(text)] == ["`numpy.sum(...)` raises"]
    assert "requires grad" in failure_of(text)


@pytest.mark.parametrize(("before", "fault"), [("pass", "never cleared"), ("sgd.zero_grad()", "not cleared in this")])
def test_gradients_that_are_cleared_elsewhere_are_not_said_never_to_be(before, fault):
    loop = "for _ in range(3):\n    w.sum().backward()\n    sgd.step()\n"
    text = f"w = torch.ones(2, requires_grad=True)\nsgd = torch.optim.SGD([w], lr=1)\n{before}\n{loop}"
    (found,) = diagnose(PRELUDE + text)
    assert fault in found.message


def test_a_script_that_looks_at_several_results_earns_hints():
    assert are_hints(TOURED, "GP101") == [True] * 3
    assert are_hints(TOURED.replace("x.div(3)", ""), "GP101") == [False] * 2
    assert are_hints(TOURED + "torch.optim.SGD(nn.Linear(2, 2).parameters()).step()", "GP101") == [False] * 3


def test_a_loss_that_a_notebook_replaces_outside_loops_earns_a_hint():
    text = "w = torch.ones(2, requires_grad=True)\nloss = w.sum()\nloss = w.square().sum()\nloss.backward()\n"
    assert [(each.code, each.severity) for each in diagnose((PRELUDE, text), hints=True)] == [("GP407", Severity.HINT)]
    assert are_hints(text, "GP407") == [False]


def test_several_deliberate_cuts_earn_hints_until_a_program_shows_the_harm():
    assert are_hints(TWICE_CUT, "GP207") == [True, True]
    assert are_hints(TWICE_CUT.replace("2).detach()", "2)"), "GP207") == [False]
    program = "net = nn.Linear(2, 2)\nfit(net, torch.optim.SGD(net.parameters()), torch.ones(2))\n"
    assert are_hints(TWICE_CUT + program, "GP207") == [False, False]


def test_a_write_to_a_leaf_that_is_tried_alone_earns_a_hint():
    text = "w = torch.ones(2, requires_grad=True)\ntry:\n    w.add_(1)\nexcept RuntimeError:\n    pass\n"
    assert are_hints(text, "GP504") == [True]
    assert are_hints(text.replace("RuntimeError", "KeyboardInterrupt"), "GP504") == [False]
    assert are_hints(text.replace("w.add_(1)", "w.add_(1)\n    print(w)"), "GP504") == [False]


def test_a_detach_that_is_thrown_away_where_no_graph_is_recorded_earns_a_hint():
    text = (
        "class Net(nn.Module):\n    def forward(self):\n        with torch.no_grad():\n"
        "            target, _ = self.encoder()\n            target.detach()\n"
        "            noisy = torch.relu(target)\n        return target, noisy\n"
    )
    assert are_hints(text, "GP101") == [True]
    assert are_hints(text.replace("no_grad", "enable_grad"), "GP101") == [False]


def test_another_modules_list_of_the_same_name_is_no_use_of_this_one():
    built = "class Shown(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
    built += "        self.layers = [nn.Linear(2, 2)]\n"
    other = "class Other(nn.Module):\n    def forward(self, x):\n        return self.layers[0](x)\n"
    assert are_hints(built + other, "GP301") == [True]
    assert are_hints(built + other.replace("Other(nn.Module)", "Other(Shown)"), "GP301") == [False]


BY_HAND = "class Layer{}(nn.Module):\n    def backward(self, grad_output):\n        return grad_output\n"
TWICE = "w = torch.ones(2, requires_grad=True)\nloss = w.sum()\npass\nloss = w.sum()\nloss.backward()\n"
SENT = "def send(x):\n    x = torch.relu(x)\n    x.to('cpu')\n    return x\n"
SHOWN = "x = torch.rand(2, 2)\nx.matrix_power(3)\nprint(1)\n"
STEERED = "class Net(nn.Module):\n    def forward(self, x, keep):\n        return nn.functional.dropout(x, 1 - keep)\n"
REPORTED = """
class World(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Linear(2, 2)
    def compute_loss(self, x, y):
        loss = nn.functional.mse_loss(self.net(x), y)
        return loss.item()
"""
SEARCHED = """
class Search(nn.Module):
    def __init__(self):
        super().__init__()
        self.alphas = [torch.randn(2, requires_grad=True)]
    def choices(self):
        return self.alphas
"""
STYLED = """
def paint(load, device):
    content = load().to(device)
    target = content.clone().requires_grad_(True).to(device)
    return torch.optim.Adam([target])
"""
CONTEXT = """
class Adapted(nn.Module):
    def __init__(self, device):
        super().__init__()
        self.context = torch.zeros(2, requires_grad=True).to(device)
    def forward(self, x):
        return x + self.context
    def reset(self):
        self.context = (self.context.detach() * 0).requires_grad_()
"""
LATE = """
model = nn.Linear(2, 1)
opt = torch.optim.SGD(model.parameters(), lr=0.1)
for x in torch.rand(3, 2):
    opt.zero_grad()
    model(x).sum().backward()
    opt.step()
late = torch.optim.lr_scheduler.StepLR(opt, 3)
"""
MOVED_TWICE = """
def saliency(device):
    x = torch.ones(2).to(device)
    x.requires_grad = True
    x = x.to(device)
    x.sum().backward()
    return x.grad.abs()
"""
REDRAWN = "        self.context = nn.init.normal_(self.context)\n"
FIXED = """
class Actor(nn.Module):
    def __init__(self):
        super().__init__()
        self.skip = nn.Linear(2, 2, bias=False)
        self.skip.requires_grad = False
        self.skip.weight.requires_grad = False
"""
ALIKE = """
def labels(batch):
    real = torch.ones_like(batch)
    real.cuda()
    return real * 2
"""
DOUBLED = """
def compute_loss(scores):
    entropy = scores.mean()
    entropy = scores.mean()
    loss = scores.sum() + entropy
    return loss
"""
UNREAD = CONTEXT.partition("    def reset")[0].replace(" + self.context", "")
SEARCHED_TWICE = SEARCHED.replace("choices", "arch_parameters").replace("return self.alphas", "return self.alphas + []")
KEPT = "w = torch.ones(2, requires_grad=True)\ngrad = w.sum().backward()\nprint(w.grad)\n"


@pytest.mark.parametrize(
    ("code", "harmless", "harmful"),
    [
        ("GP103", "".join(map(BY_HAND.format, range(3))), BY_HAND.format(0)),
        ("GP407", TWICE, TWICE.replace("pass", "w = w * 2")),
        ("GP101", SENT, SENT.replace("cpu", "cuda")),
        ("GP101", SHOWN, SHOWN.replace("print(1)", "print(x)")),
        ("GP414", STEERED, STEERED.replace("1 - keep", "self.rate")),
        ("GP414", STEERED.replace("keep):", "keep=0):"), STEERED.replace("keep):", "keep=0.5):")),
        ("GP414", STEERED, STEERED.replace("1 - keep", "getattr(self, 'rate')")),
        ("GP101", SHOWN, SHOWN + "torch.ones(1, requires_grad=True).backward()\n"),
        (
            "GP206",
            REPORTED,
            REPORTED.replace("loss.item()", "torch.tensor(loss.item())").replace("compute_loss", "forward"),
        ),
        ("GP301", SEARCHED, SEARCHED.replace("return self.alphas", "return self.alphas[0] * 2")),
        ("GP301", SEARCHED, SEARCHED.replace("torch.randn(2, requires_grad=True)", "nn.Parameter(torch.randn(2))")),
        ("GP304", STYLED, STYLED.replace("load().to(device)", "load()")),
        ("GP302", CONTEXT, CONTEXT.replace("torch.zeros(2, requires_grad=True)", "nn.Parameter(torch.zeros(2))")),
        ("GP302", CONTEXT, CONTEXT.partition("    def reset")[0]),
        (
            "GP413",
            LATE,
            LATE.replace("for x", "early = torch.optim.lr_scheduler.StepLR(opt, 3)\nfor x").rpartition("late")[0],
        ),
        ("GP105", MOVED_TWICE, MOVED_TWICE.replace("ones(2).to(device)", "ones(2)")),
        ("GP302", CONTEXT, CONTEXT.partition("    def forward")[0] + REDRAWN),
        ("GP308", FIXED, FIXED.partition("        self.skip.weight")[0]),
        ("GP101", ALIKE, ALIKE.replace("ones_like(batch)", "ones(3)")),
        ("GP302", UNREAD, UNREAD.replace("return x", "return x + self.context")),
        ("GP301", SEARCHED_TWICE, SEARCHED_TWICE.replace("arch_parameters", "weights")),
        ("GP107", DOUBLED, DOUBLED.replace("scores.mean()", "scores.abs().mean()", 1)),
        ("GP102", KEPT, KEPT.replace("w.grad", "grad")),
    ],
)
def test_a_small_change_turns_each_hint_into_a_warning(code, harmless, harmful):
    assert set(are_hints(harmless, code)) == {True}
    assert are_hints(harmful, code) == [False]
