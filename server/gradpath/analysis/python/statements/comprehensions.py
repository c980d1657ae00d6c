"""Comprehensions and generator expressions."""

from __future__ import annotations

import ast

from gradpath.analysis.python import containers
from gradpath.analysis.python.expressions.operators import conjunction, test
from gradpath.analysis.python.statements.assignment import assign
from gradpath.analysis.python.statements.back_edges import note_carried
from gradpath.analysis.state.machine import Machine
from gradpath.analysis.state.stack import Frame
from gradpath.analysis.state.syntax import last_name
from gradpath.analysis.state.values import Items, Scope, Symbol, Value
from gradpath_rules import guesses
from gradpath_rules.flow.moment import Round

_COMPREHENSIONS: dict[type, str] = {ast.ListComp: "list", ast.SetComp: "set", ast.GeneratorExp: "iterator"}

Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


def comprehension(m: Machine, node: Comprehension) -> Value:
    outer, scope = m.stack.frame, Scope(m.stack.scope.source, m.stack.scope, m.builder.time)
    results: list[Value] = []
    m.stack.enter(Frame(scope, outer.function, outer.receiver, expects_errors=outer.expects_errors))
    is_exact = _generate(m, node, 0, results)
    m.stack.leave()
    scope.is_dead = not scope.is_captured
    items = Items(tuple(results), is_exact) if len(results) <= containers.LONGEST_EXACT else m.branches.samples(results)
    if type(node) is ast.GeneratorExp and guesses.PARAMETER_LISTING.search(last_name(node.generators[0].iter)):
        is_listing = all(type(each) is Symbol and each.is_parameter for each in results)
        return containers.sequence_of(m, containers.PARAMETERS if is_listing else "iterator", items, m.span(node))
    if type(node) is not ast.DictComp:
        return containers.sequence_of(m, _COMPREHENSIONS[type(node)], items, m.span(node))
    mapping = m.values.mapping(m.span(node))
    containers.update(m, mapping, containers.sequence_of(m, "list", items), node)
    return mapping


def _generate(m: Machine, node: Comprehension, depth: int, results: list[Value]) -> bool:
    """Returns whether the results are exactly those that Python would give."""
    if depth == len(node.generators):
        if isinstance(node, ast.DictComp):
            results.append(m.values.sequence("tuple", (m.evaluate(node.key), m.evaluate(node.value))))
        else:
            results.append(m.evaluate(node.elt))
        return True
    clause = node.generators[depth]
    items = containers.elements(m, m.evaluate(clause.iter), clause.iter)
    exactness = [items.exact]

    outer_rounds, began, backward_calls = m.stack.rounds, m.builder.tick(), m.builder.backward_calls
    for number, value in enumerate(items.values):
        if number and items.alike and m.builder.backward_calls == backward_calls:
            break
        m.budget.charge()
        mark, round_began = len(m.heap.trail), m.builder.time
        if results and m.is_exhausted():
            exactness.append(False)
            if not items.alike:
                m.builder.give_up_completeness()
            break
        if m.budget.is_deep:
            m.stack.rounds = (*outer_rounds, Round(m.span(node), began, number))
        assign(m, clause.target, value, clause.target)
        truth = conjunction(m, [test(m, condition) for condition in clause.ifs])
        if truth is not False:
            outer = m.conditions.guard
            m.conditions.guard = outer if truth is True else m.conditions.assuming(truth)
            exactness.append(_generate(m, node, depth + 1, results) and truth is True)
            m.conditions.guard = outer
        if m.builder.backward_calls > backward_calls:
            note_carried(m, mark, round_began)
    m.stack.rounds = outer_rounds
    return all(exactness)
