import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from gradpath_rules import guesses
from gradpath_rules.diagnostic import Fix, Related, Safety, Severity
from gradpath_rules.fixes.placement import block_of
from gradpath_rules.flow.events import Backward, Output, Step
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.local_events import Receiver, UnusedResult
from gradpath_rules.flow.nodes import Node, Origin
from gradpath_rules.liveness import possible_reads
from gradpath_rules.queries.devices import is_already_there
from gradpath_rules.queries.intent import are_loose
from gradpath_rules.queries.steps import accumulations
from gradpath_rules.queries.structure import descendants
from gradpath_rules.queries.uses import is_torchs, later_takers, later_users
from gradpath_rules.queries.walks import ancestors, is_open, leaf_of
from gradpath_rules.rewrites import RenameAttribute, Replace
from gradpath_rules.rule import Example, Finding, Rule
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code, called_name, receiver_of

_KERNELS = frozenset({"mm", "bmm", "matmul", "addmm", "baddbmm", "linear", "conv1d", "conv2d", "conv3d"})
"""On plain data, these are run to warm up or to be timed."""
_REGROUPING = frozenset({"view", "view_as", "reshape", "reshape_as", "flatten", "contiguous"})
"""These give the same numbers in the same order."""
_SUMMARIES = frozenset({"sum", "mean", "std", "var", "norm", "argmax", "argmin", "argsort", "topk", "numel"})
"""Nobody expects these to change a tensor. They are mostly left over from looking at it."""
_BROADCASTS = frozenset({"expand", "expand_as", "broadcast_to"})
"""An operator that needs the larger shape broadcasts by itself, or raises."""
_CASTS = frozenset({"long", "int", "bool", "float", "double", "half"})
_OPEN_ENDED = re.compile(r"""(?!\s*from )[^#'"]*[-+*/@=]\s*(#|$)""")
_FEWEST_IN_A_TOUR = 3
_CHECKING_SHAPE = ("rnn", "lstm", "gru", "conv")
"""The layers that raise on a shape other than their own, where most operators would compute something else."""


def check(graph: FlowGraph, code: Code) -> Iterator[Finding]:
    events = list(discarded_results(graph, code))
    toured = _toured(events, graph, code)
    for event in events:
        message = f"The result of `{event.operation.strip('_')}` is thrown away"
        if event.subject:
            message += f": it returns a new tensor, and `{code.quote(event.subject)}` stays as it was"
        related = (
            (Related(event.source.span, "The unchanged tensor comes from here"),) if event.source.span.line else ()
        )
        severity = Severity.HINT if event.span in toured or _changes_nothing(event, graph, code) else Severity.WARNING
        finding = Finding(event.span, message, severity, related, _fixes(event, graph, code), event.moment.calls)
        if _may_be_another_type(event, graph):
            finding = replace(finding, assumed_method=event.operation)
        is_idle = not any(user.applied for user in descendants(graph, [event.source]))
        yield replace(finding, is_about_loose_tensors=is_idle and are_loose(graph, [event.source]))


def _may_be_another_type(event: UnusedResult, graph: FlowGraph) -> bool:
    """Many classes have a `to`, so theirs is no reason to doubt that a batch is a tensor."""
    if event.receiver is Receiver.TENSOR or event.is_conversion or event.source.operator not in (None, "getitem"):
        return False
    return not any(map(is_torchs, later_users(event, graph)))


def _changes_nothing(event: UnusedResult, graph: FlowGraph, code: Code) -> bool:
    """Returns whether, as far as can be seen, the program would compute the same if it kept the result."""
    if _is_shown(event, graph, code):
        return True
    receiver = receiver_of(code.expression(event.span))
    while event.is_conversion and isinstance(receiver, ast.Call) and called_name(receiver) in _CASTS:
        receiver = receiver_of(receiver)
    is_done_in_place = isinstance(receiver, ast.Call) and called_name(receiver).endswith("_")
    is_cast = event.is_conversion or event.operation in ("long", "int", "bool")
    if (is_done_in_place and (is_cast or event.operation in _REGROUPING)) or (is_cast and event.subject is None):
        return True  # The statement is there for the write, or for the call.
    if isinstance(receiver, (ast.Call, ast.BinOp)):
        return False  # Other operations are thrown away with it.
    if event.operation in _BROADCASTS:
        return True
    if event.operation in _SUMMARIES:
        # One that takes a dimension away was meant to give what follows another shape.
        is_along = event.argument_count > 1 and event.operation != "argsort"
        is_meant = is_along and (later_users(event, graph) or later_takers(event, graph, code))
        return not (is_meant or guesses.LOSS.search(event.source.name or ""))
    if event.operation in _REGROUPING:
        return not any(map(_takes_any_shape, later_users(event, graph) or later_takers(event, graph, code)))
    if event.operation in ("squeeze", "unsqueeze") and (users := later_users(event, graph)):
        return all(each.operation in _REGROUPING for each in users)
    if event.operation == "detach":
        return not _is_backpropagated_later(event, graph)
    # An operator raises on the wrong device or type, so a program that runs had no need of the conversion.
    return event.is_conversion and not _needs_a_move(event, code)


def _is_shown(event: UnusedResult, graph: FlowGraph, code: Code) -> bool:
    """Returns whether it is a top-level operation on what is not used again, as in a former notebook."""
    ancestry = code.ancestry(event.span)
    subject = code.expression(event.subject) if event.subject else None
    match ancestry, subject:
        case [ast.Call() as call, *_], _ if isinstance(receiver_of(call), ast.Call) or graph.has(Backward):
            return False  # It may have been meant as a write, which other names would see.
        case [ast.BinOp() | ast.Call(), ast.Expr() as statement, ast.Module()], ast.Name(id=name):
            return not possible_reads(code, event.span.path, statement, name)
    return False


def _toured(events: list[UnusedResult], graph: FlowGraph, code: Code) -> set[Span]:
    """A script that trains nothing, and discards several results at its top level, is run line by line to see them."""
    places = set() if graph.has(Backward, Step) else {each.span for each in events if _is_top_level(each.span, code)}
    return places if len(places) >= _FEWEST_IN_A_TOUR else set()


def _is_top_level(span: Span, code: Code) -> bool:
    return code.statement(span) in code.tree(span.path).body and not code.is_in_notebook(span)


def _is_backpropagated_later(event: UnusedResult, graph: FlowGraph) -> bool:
    """Returns whether the graph that was meant to be left behind may yet be trained through."""
    if guesses.RECURRENT_STATE.search(event.source.name or ""):
        return True
    sinks = [*(each.root for each in accumulations(graph)), *(each.root for each in graph.all(Output))]
    return event.with_grad and event.source in ancestors(sinks, is_open)


def _needs_a_move(event: UnusedResult, code: Code) -> bool:
    """Returns whether it is a batch, or the like, that was meant to join a model on another device."""
    is_modules = event.source.layer is not None or (event.function is not None and event.function[0] == "__init__")
    is_modules |= event.subject is not None and _is_named_as_model(code.text(event.subject))
    match code.expression(event.span):
        case ast.Call(args=[only], keywords=[]) | ast.Call(args=[], keywords=[only]) if "dtype" in ast.unparse(only):
            return False
        case ast.Call(args=[], keywords=keywords) if any(each.arg == "dtype" for each in keywords):
            return False
        case ast.Call(args=[ast.Constant(value="cpu")]):
            return False  # It is `cpu()` by another name.
    if event.source.operation.endswith("_like"):
        return False  # It is made on the device of a tensor that is in use.
    if event.operation not in ("to", "cuda") or is_modules or is_already_there(event.source, event.span, code):
        return False
    return not any(node.applied or node.origin is Origin.LEAF for node in ancestors([event.source], is_open))


def _is_named_as_model(subject: str) -> bool:
    """Returns whether it is a model or a part of one, as `decoder.table` is and `decoder_input` is not."""
    words = (part.rstrip("_0123456789").rpartition("_")[2] for part in subject.split("."))
    return any(map(guesses.MODEL.search, words))


def _takes_any_shape(user: Node) -> bool:
    is_indifferent = user.operation in _REGROUPING or user.operation.lower().startswith(_CHECKING_SHAPE)
    return is_torchs(user) and not is_indifferent


def discarded_results(graph: FlowGraph, code: Code) -> Iterator[UnusedResult]:
    for event in graph.all(UnusedResult):
        is_meant = event.may_write or event.expects_error or _is_run_for_effect(event, code)
        if not is_meant and _is_on_tensor(event, graph, code):
            yield event


def _is_run_for_effect(event: UnusedResult, code: Code) -> bool:
    if event.subject is None and not any(each.edges or each.name for each in _operands(event)):
        return True  # `torch.zeros(1).cuda()` wakes the device.
    if event.operation in _KERNELS and not event.any_requires_grad:
        return True
    if _is_timed(event.span, code) or _continues_a_line(event.span, code):
        return True
    if event.function is None or event.function[0] == "test":
        return False
    name, span = event.function
    return bool(guesses.TEST_OR_BENCHMARK.search(name) or guesses.TIMED_CODE.search(code.text(span)))


def _continues_a_line(span: Span, code: Code) -> bool:
    """Returns whether the line before ends in an operator, so that the fault is a syntax error."""
    before = code.text(Span(span.path, span.line - 1, 0, span.line - 1, 1 << 16)) if span.line > 1 else ""
    return _OPEN_ENDED.match(before) is not None


def _is_timed(span: Span, code: Code) -> bool:
    """Returns whether the statements on both sides of it read a clock."""
    statement = code.statement(span)
    block = block_of(code, span.path, statement) if statement else []
    trios = zip(block, block[1:], block[2:], strict=False)
    sides = next(((before, after) for before, middle, after in trios if middle is statement), ())
    return bool(sides) and all(map(_reads_clock, sides))


def _reads_clock(statement: ast.stmt) -> bool:
    calls = (each for each in ast.walk(statement) if isinstance(each, ast.Call))
    return isinstance(statement, ast.Assign) and any(called_name(each) in guesses.CLOCKS for each in calls)


def _operands(event: UnusedResult) -> tuple[Node, ...]:
    return event.arguments[:1] if event.is_conversion else event.arguments


def _is_on_tensor(event: UnusedResult, graph: FlowGraph, code: Code) -> bool:
    method, receiver, text = event.operation, event.receiver, code.file_text(event.span.path)
    if method not in guesses.UNMISTAKABLE_METHODS and not any(mark in text for mark in guesses.TORCH_MARKS):
        return False
    if receiver is Receiver.OTHER or (method in ("view", "reshape") and event.argument_count < 2):
        return False
    is_only_named_so = event.source.operator is None and event.source.operation in guesses.TENSOR_ATTRIBUTES
    if method in guesses.FOREIGN_METHODS and is_only_named_so and not event.source.is_tensor:
        return False  # `meters["loss"].add(value)`
    if receiver in (Receiver.TENSOR, Receiver.USED_AS_TENSOR) or method in guesses.TELLING_METHODS:
        return True
    if method == "detach" and guesses.RECURRENT_STATE.search(event.source.name or ""):
        return True
    if method in guesses.SHAPING_METHODS and receiver is Receiver.UNKNOWN:
        # Other libraries have a `reshape` too, and some work in place.
        return event.source.origin is Origin.INPUT or bool(later_takers(event, graph, code))
    is_ambiguous = method in guesses.AMBIGUOUS_METHODS or event.is_conversion
    return not is_ambiguous and receiver is Receiver.LIKELY_TENSOR


def _fixes(event: UnusedResult, graph: FlowGraph, code: Code) -> tuple[Fix, ...]:
    statement = code.statement(event.span)
    if event.subject is None or statement is None:
        return ()
    subject, receiver = code.text(event.subject), receiver_of(code.expression(event.span))
    start = Span.of(event.span.path, statement).at_start
    is_trainable = leaf_of(event.source) is not None
    # Rebinding would leave the optimizer, or the container that a loop walks, with the old tensor.
    is_shared = is_trainable or subject.endswith((".data", ".grad")) or _is_loop_variable(subject, event.span, code)
    is_direct = receiver is not None and Span.of(event.span.path, receiver) == event.subject
    is_legal = not (event.with_grad and (is_trainable or event.source.saves_result))
    is_guess = event.receiver is Receiver.UNKNOWN and not later_takers(event, graph, code)
    safety = Safety.MANUAL if is_guess else Safety.UNSAFE
    in_place = []
    if event.has_in_place_twin and is_direct and is_legal:
        twin = f"{event.operation}_"
        in_place = [Fix(f"Use `{twin}`, which works in place", safety, (RenameAttribute(event.span, twin),))]
    safety = Safety.MANUAL if is_trainable else safety
    assign = Fix(f"Assign the result to `{code.quote(event.subject)}`", safety, (Replace(start, f"{subject} = "),))
    return (*in_place, assign) if is_shared else (assign, *in_place)


def _is_loop_variable(name: str, span: Span, code: Code) -> bool:
    loops = (node for node in code.ancestry(span) if isinstance(node, ast.For))
    return any(
        isinstance(target, ast.Name) and target.id == name and not _is_read_after(name, loop, span)
        for loop in loops
        for target in ast.walk(loop.target)
    )


def _is_read_after(name: str, loop: ast.For, span: Span) -> bool:
    return any(
        isinstance(node, ast.Name) and node.id == name and node.lineno > span.end_line for node in ast.walk(loop)
    )


RULE = Rule(
    code="GP101",
    name="discarded-result",
    summary="The result of a tensor operation is thrown away.",
    explanation="""
    `div`, `clamp`, `masked_fill`, `to`, `F.relu` and most other operators return a new tensor and leave their input
    alone. As a statement, such a call does nothing.

    The rule needs evidence that the receiver is a tensor, so `model.to(device)` and `seen.add(x)` are left alone. So
    are a cell's last expression, a call that is expected to raise, and calls in tests and benchmarks.

    It is a hint where keeping the result would change nothing, or where its lack would raise:

    - a cast, or a move of a module's own tensor, of a model's output, or of what is already on that device;
    - an operation at the top level, on a variable that is not read again;
    - a method of what may not be a tensor, if a class of the project has one of that name that works in place;
    - every result discarded at the top level of a script that trains nothing, if there are three or more;
    - an `expand`, which broadcasting does anyway;
    - a sum, a mean or the like, unless it is of a loss, or along a dimension of a tensor that is used again;
    - a `detach()` of what no loss in sight depends on, or where no graph is recorded;
    - a `view`, `reshape` or `flatten` after which no operator in sight would silently take the old shape;
    - a `squeeze` or `unsqueeze` of what is only reshaped afterwards.

    One fix assigns the result. The other uses the in-place method, where autograd allows it; it comes first for a
    parameter or a loop variable, whose other holders would not see an assignment. Both are manual if it is only a
    guess that the receiver is a tensor.
    """,
    example=Example(
        """
  import torch

  features = torch.ones(2, 4, requires_grad=True)
  G = features @ features.T
- G.div(features.numel())
+ G = G.div(features.numel())
  assert G.max() == 0.5, "not normalised"
""",
        "AssertionError: not normalised",
    ),
    check=check,
)
