"""Comprehensions and generator expressions."""

from __future__ import annotations

import ast

from gradpath.analysis.core.machine import EXPRESSIONS, Frame, Machine
from gradpath.analysis.core.syntax import last_name
from gradpath.analysis.core.values import Items, Scope, Symbol, Value
from gradpath.analysis.language import containers
from gradpath.analysis.language.assignment import assign
from gradpath.analysis.language.back_edges import note_carried
from gradpath.analysis.language.operators import conjunction, test
from gradpath_rules.flow.moment import Round

_COMPREHENSIONS: dict[type, str] = {ast.ListComp: "list", ast.SetComp: "set", ast.GeneratorExp: "iterator"}

Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


@EXPRESSIONS.on(ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp)
def _comprehension(m: Machine, node: Comprehension) -> Value:
    outer, scope = m.frames[-1], Scope(m.scope.source, m.scope, m.time)
    results: list[Value] = []
    m.enter(Frame(scope, outer.function, outer.receiver, expects_errors=outer.expects_errors))
    is_exact = _generate(m, node, 0, results)
    m.leave()
    scope.is_dead = not scope.is_captured
    items = Items(tuple(results), is_exact) if len(results) <= containers.LONGEST_EXACT else m.samples(results)
    if type(node) is ast.GeneratorExp and last_name(node.generators[0].iter).endswith("parameters"):
        is_listing = all(type(each) is Symbol and each.is_parameter for each in results)
        return containers.sequence_of(m, containers.PARAMETERS if is_listing else "iterator", items, m.span(node))
    if type(node) is not ast.DictComp:
        return containers.sequence_of(m, _COMPREHENSIONS[type(node)], items, m.span(node))
    mapping = m.mapping(m.span(node))
    containers.update(m, mapping, containers.sequence_of(m, "list", items), node)
    return mapping


def _generate(m: Machine, node: Comprehension, depth: int, results: list[Value]) -> bool:
    """Whether the results are exactly those that Python would give."""
    if depth == len(node.generators):
        if isinstance(node, ast.DictComp):
            results.append(m.sequence("tuple", (m.evaluate(node.key), m.evaluate(node.value))))
        else:
            results.append(m.evaluate(node.elt))
        return True
    clause = node.generators[depth]
    items = containers.elements(m, m.evaluate(clause.iter), clause.iter)
    exactness = [items.exact]

    outer_rounds, began, backward_calls = m.rounds, m.tick(), m.backward_calls
    for number, value in enumerate(items.values):
        if number and items.alike and m.backward_calls == backward_calls:
            break
        m.steps += 1
        mark, round_began = len(m.heap.trail), m.time
        if results and m.is_exhausted():
            exactness.append(False)
            break
        if m.is_deep:
            m.rounds = (*outer_rounds, Round(m.span(node), began, number))
        assign(m, clause.target, value, clause.target)
        truth = conjunction(m, [test(m, condition) for condition in clause.ifs])
        if truth is not False:
            outer = m.guard
            m.guard = outer if truth is True else m.assuming(truth)
            exactness.append(_generate(m, node, depth + 1, results) and truth is True)
            m.guard = outer
        if m.backward_calls > backward_calls:
            note_carried(m, mark, round_began)
    m.rounds = outer_rounds
    return all(exactness)
