"""One program with every way for a tensor to fare."""

import math

import pytest

from gradpath_rules.flow.nodes import Cut
from support.running import run_program

PROGRAM = """
    import numpy as np
    from torch.autograd import Variable
    from torch.utils.checkpoint import checkpoint

    def leaf():
        return torch.rand(3, requires_grad=True)

    class Straight(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.round())
        backward = staticmethod(lambda ctx, g: g)

    class Blocking(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2)
        backward = staticmethod(lambda ctx, g: None)

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = nn.Linear(3, 3).requires_grad_(False)
            self.head = nn.Linear(3, 3)
            self.spare = nn.Linear(3, 3)
            self.scale = nn.Parameter(torch.ones(()))

        def forward(self, x):
            features = self.body(x)
            self.hidden = self.head(features)
            return self.hidden * self.scale

    @torch.no_grad()
    def decorated(x):
        return x * 2

    net, saved, block = Net(), nn.Linear(3, 3), nn.Linear(3, 3)
    data = torch.ones(3)
    plain = leaf()
    shaped = leaf()
    straight = leaf()
    written = leaf()
    overflowing = torch.zeros(3, requires_grad=True)
    by_data, by_detach, by_parameter, by_variable, by_list, by_legacy, by_flag = (leaf() for _ in range(7))
    by_item, by_sum, by_numpy, by_compare, by_cast, by_round, by_floor = (leaf() for _ in range(7))
    by_block, by_decorator, by_sample, by_function, by_grad, by_chain = (leaf() for _ in range(6))
    buffer = torch.zeros(2, 3)
    buffer[0][:] = written
    by_fill, by_copy = leaf(), leaf()
    filled, copied = torch.zeros(3), torch.zeros(3)
    filled[0] = 2 * by_fill[0].item()
    copied.data.copy_(by_copy)
    with open(__file__), torch.no_grad():
        blocked = by_block * 2
    terms = [
        net(data), 2 * plain, torch.ones_like(shaped), Straight.apply(straight), buffer.sum(0), overflowing.sqrt(),
        by_data.data,
        by_detach.detach(),
        nn.Parameter(by_parameter * 2),
        Variable(by_variable * 2, requires_grad=True),
        torch.tensor([by_list[0]]),
        torch.Tensor([by_legacy[0]]),
        (by_flag > 0).float().requires_grad_(),
        data * by_item[0].item(),
        data + 2 * float(by_sum[0]),
        torch.from_numpy(by_numpy.detach().numpy()),
        by_compare > 0.5,
        by_cast.to(torch.long),
        by_round.round(),
        by_floor.div(2, rounding_mode="floor"),
        blocked, filled, copied,
        decorated(by_decorator),
        torch.distributions.Normal(by_sample, 1.0).sample(),
        saved.state_dict()["bias"],
        checkpoint(block, data, use_reentrant=True),
        (passed := Blocking.apply(by_function)),
        torch.autograd.grad(by_grad.square().sum(), by_grad)[0].sum(),
        by_chain.exp()
            .detach(),
    ]
    loss = sum(term.sum() for term in terms)
    loss.backward()
"""


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    return run_program(tmp_path_factory.mktemp("states"), PROGRAM)


def test_each_state(ran):
    expected = {
        "plain": "gradient",
        "straight": "gradient",
        "written": "gradient",
        "self.hidden": "gradient",
        "net.scale": "gradient",
        "loss": "gradient",
        "overflowing": "nonfinite",
        "by_round": "zero",
        "by_floor": "zero",
        "by_data": "cut",
        "blocked": "cut",
        "net.body.weight": "frozen",
        "features": "frozen",
        "net.spare.bias": "unused",
        "shaped": "unused",
        "data": "constant",
    }
    assert {name: ran.state(name) for name in expected} == expected
    assert ran.status == "finished"
    assert ran.result.graph.observed
    assert ran.result.graph.complete


def test_a_tensor_is_described(ran):
    plain, hidden = ran.tensor("plain"), ran.tensor("self.hidden")
    assert plain.grad_norm == pytest.approx(2 * math.sqrt(3))
    assert (plain.shape, plain.dtype, plain.device, plain.grad_fn) == ((3,), "float32", "cpu", None)
    assert hidden.grad_fn.endswith("Backward0")
    assert ran.text(hidden.span) == "self.hidden"


def test_each_cut_is_traced_to_its_expression(ran):
    expected = {
        "by_data": ("by_data.data", Cut.DATA),
        "by_detach": ("by_detach.detach()", Cut.DETACH),
        "by_parameter": ("nn.Parameter(by_parameter * 2)", Cut.REWRAP),
        "by_variable": ("Variable(by_variable * 2, requires_grad=True)", Cut.REWRAP),
        "by_list": ("torch.tensor([by_list[0]])", Cut.REWRAP),
        "by_legacy": ("torch.Tensor([by_legacy[0]])", Cut.REWRAP),
        "by_flag": ("by_flag > 0", Cut.NON_DIFFERENTIABLE),
        "by_item": ("by_item[0].item()", Cut.TO_PYTHON),
        "by_sum": ("float(by_sum[0])", Cut.TO_PYTHON),
        "by_fill": ("by_fill[0].item()", Cut.TO_PYTHON),
        "by_numpy": ("by_numpy.detach()", Cut.DETACH),
        "by_compare": ("by_compare > 0.5", Cut.NON_DIFFERENTIABLE),
        "by_cast": ("by_cast.to(torch.long)", Cut.NON_DIFFERENTIABLE),
        "by_round": ("by_round.round()", Cut.NON_DIFFERENTIABLE),
        "by_block": ("torch.no_grad()", Cut.NO_GRAD),
        "by_decorator": ("torch.no_grad()", Cut.NO_GRAD),
        "by_sample": ("torch.distributions.Normal(by_sample, 1.0).sample()", Cut.SAMPLE),
        "saved.bias": ("saved.state_dict()", Cut.STATE_DICT),
        "block.weight": ("checkpoint(block, data, use_reentrant=True)", Cut.CHECKPOINT),
        "by_function": ("Blocking.apply(by_function)", None),
        "net.body.bias": ("nn.Linear(3, 3).requires_grad_(False)", Cut.FROZEN),
    }
    cuts = {node.cause or node.span: node.cut for node in ran.result.graph.nodes if node.cut}
    causes = {name: ran.tensor(name).cause for name in expected}
    assert {name: cause and (ran.text(cause), cuts.get(cause)) for name, cause in causes.items()} == expected
    assert ran.line(ran.tensor("by_copy").cause) == "copied.data.copy_(by_copy)"
    assert ran.line(causes["by_decorator"]) == "@torch.no_grad()"
    assert {Cut.FORCED_FLAG, Cut.FIRST_ORDER} <= {node.cut for node in ran.result.graph.nodes}
    chain = ran.tensor("by_chain").cause
    assert (ran.line(chain), chain.end_line) == ("by_chain.exp()", chain.line + 1)


def test_layers_are_reported_where_they_are_constructed(ran):
    layers = {layer.name: (layer.state.value, ran.line(layer.span)[:10]) for layer in ran.result.layers}
    assert layers["net"] == ("gradient", "net, saved")
    assert layers["net.body"] == ("frozen", "self.body ")
    assert layers["net.spare"] == ("unused", "self.spare")
    assert layers["block"][0] == "cut"
    assert ran.result.summary.startswith("3 of 9 parameters got gradients, 2 frozen · cpu · ")


def test_nodes_carry_the_operator_positions_and_constants_that_the_checker_gives(tmp_path):
    program = """
        x, y = torch.rand(2, requires_grad=True), torch.rand(2)
        a, b, c = x.softmax(-1), F.softmax(x, dim=-1), nn.Softmax(dim=-1)(x)
        d, e = 1 - x, F.mse_loss(target=y, input=x)
    """
    ran = run_program(tmp_path, program)
    for node in (ran.tensor(name).node for name in "abc"):
        assert (node.operator, node.edges[0].position, dict(node.constants)["dim"]) == ("softmax", 0, -1)
    assert [(edge.position, ran.tensor("d").node.operator) for edge in ran.tensor("d").node.edges] == [(1, "sub")]
    assert [edge.is_target for edge in ran.tensor("e").node.edges] == [False, True]
