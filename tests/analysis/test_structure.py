"""What the interpreter's structure promises to those who build on it."""

import ast
import dataclasses
import enum
import types
from pathlib import Path

import pytest

from corpus.programs import cases
from gradpath.analysis import graphs
from gradpath.analysis.entries.plan import Plan
from gradpath.analysis.entries.running import run_unit
from gradpath.analysis.interpreter import EXPRESSIONS, STATEMENTS
from gradpath.analysis.state.files import Basis, Files
from gradpath.analysis.state.machine import Models
from gradpath.analysis.state.registry import Registry
from gradpath.project import Project
from gradpath.semantics.canonical import canonical_layer, canonical_operator
from gradpath.source import SourceFile
from gradpath_rules import guesses

NOT_STATE = (ast.AST, SourceFile, Project, Basis, Models, enum.Enum, type, types.ModuleType)


def test_the_dispatch_knows_all_of_this_pythons_syntax():
    known = {*EXPRESSIONS, *STATEMENTS}
    kinds = {
        kind for base in (ast.expr, ast.stmt) for kind in base.__subclasses__() if kind.__module__ in ("ast", "_ast")
    }
    assert {kind.__name__ for kind in kinds - known} <= {"FormattedValue", "Interpolation"}


def test_a_name_cannot_have_two_models():
    first, second = Registry(), Registry()
    first.add(min, "torch.min"), second.add(max, "torch.min")
    with pytest.raises(ValueError, match=r"`torch\.min` has two models"):
        Registry(first, second)


def test_every_guess_gives_its_reason():
    body = ast.parse(Path(guesses.__file__).read_text(encoding="utf-8")).body
    pairs = zip(body, [*body[1:], None], strict=True)
    assert [
        each.lineno for each, after in pairs if isinstance(each, ast.Assign) and not isinstance(after, ast.Expr)
    ] == []


@pytest.mark.parametrize(
    ("operator", "functions", "layer"),
    [
        ("softmax", "Tensor.softmax torch.softmax torch.special.softmax torch.nn.functional.softmax", "Softmax"),
        ("relu", "Tensor.relu_ torch.nn.functional.relu", "ReLU"),
        ("log_softmax", "torch.log_softmax", "LogSoftmax"),
        ("cross_entropy", "torch.nn.functional.cross_entropy", "CrossEntropyLoss"),
        ("binary_cross_entropy", "torch.nn.functional.binary_cross_entropy", "BCELoss"),
        ("nll_loss", "torch.nn.functional.nll_loss", "NLLLoss"),
        ("batch_norm", "torch.nn.functional.batch_norm", "LazyBatchNorm2d"),
        ("div", "Tensor.__truediv__ Tensor.__itruediv__ Tensor.__rdiv__ Tensor.div_ torch.true_divide", None),
    ],
)
def test_spellings_share_a_canonical_operator(operator, functions, layer):
    assert {*map(canonical_operator, functions.split()), canonical_layer(layer) if layer else operator} == {operator}


def test_nodes_carry_their_operator_positions_and_constants(tmp_path):
    text = """if True:
        x, y = torch.rand(2, requires_grad=True), torch.rand(2)
        a, b, c = x.softmax(-1), F.softmax(x, dim=-1), nn.Softmax(dim=-1)(x)
        d, e = 1 - x, F.mse_loss(target=y, input=x)
    """
    graph = next(graphs(SourceFile.parse(str(tmp_path / "a.py"), text), Project([str(tmp_path)])))
    found = {node.name: (node.operator, [edge.position for edge in node.edges], node.constants) for node in graph.nodes}
    assert found["a"] == found["b"] == found["c"] == ("softmax", [0], (("dim", -1),))
    assert (found["d"][:2], [value for _, value in found["d"][2]]) == (("sub", [1]), [1])
    assert found["e"] == ("mse_loss", [1, 0], ())


def state_of(machine):
    """Every mutable object that the machine can reach, with what it holds."""
    found, pending = {}, [machine]
    while pending:
        value = pending.pop()
        if id(value) in found or isinstance(value, (*NOT_STATE, str, bytes, int, float)) or value is None:
            continue
        if isinstance(value, dict):
            members = [*value.keys(), *value.values()]
        elif isinstance(value, (list, tuple, set, frozenset)):
            members = sorted(value, key=id) if isinstance(value, (set, frozenset)) else list(value)
        elif dataclasses.is_dataclass(value) or type(value).__module__.startswith("gradpath"):
            slots = (name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ()))
            named = {name: getattr(value, name) for name in slots if name != "__dict__"} | getattr(
                value, "__dict__", {}
            )
            members = [each for pair in sorted(named.items(), key=lambda pair: pair[0]) for each in pair]
        else:
            continue
        found[id(value)] = value, members
        pending += members
    return found


def test_a_checkpoint_undoes_all_that_later_entries_do(tmp_path):
    """The top level makes real models and optimizers. Running it again, and every definition, works on those."""
    programs = {case.name: case.faulty["main.py"] for case in cases()}
    assert len(programs) > 100
    for name, text in programs.items():
        source = SourceFile.parse(str(tmp_path / "main.py"), text)
        plan = Plan(source)
        session = plan.session(plan.units[0], Files(source, Project([str(tmp_path)])), lambda: False)
        machine, body = session.machine, source.tree.body
        for start, end in [(0, len(body) // 2), (len(body) // 2, len(body) - 1), (len(body) - 1, len(body))]:
            with session.run("<module>", machine.builder.graph):
                machine.execute(body[start:end])
            before = state_of(machine)
            with machine.checkpoint():
                with session.run("<module>", machine.builder.graph):
                    machine.execute(body[end:])
                for unit in plan.units[1:]:
                    run_unit(session, unit, lambda _: True)
            after = state_of(machine)
            changed = [
                (
                    type(value).__name__,
                    [(old, new) for old, new in zip(members, after[key][1], strict=False) if old is not new][:2],
                )
                for key, (value, members) in before.items()
                if key in after and members != after[key][1]
            ]
            assert (changed, before.keys() == after.keys()) == ([], True), name
