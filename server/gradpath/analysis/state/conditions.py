"""Conditions that cannot be decided, numbered so that asking one twice gives the same answer."""

from __future__ import annotations

from collections.abc import Callable
from operator import neg
from typing import Any

from gradpath.analysis.state.heap import Heap
from gradpath.analysis.state.values import OneOf, Symbol, Value
from gradpath_rules.flow.moment import ALWAYS, Guard

_KEPT_LITERALS = 12
_MOST_RIVALS = 8

IS_TENSOR = "isinstance Tensor"
"""The question that `isinstance(x, Tensor)` asks of a symbol."""

Truth = bool | int
"""A truth is decided, or is the literal that holds exactly when it is true. Test it by `is True` or `is False`."""


def negate(truth: Truth) -> Truth:
    return not truth if isinstance(truth, bool) else -truth


class Conditions:
    def __init__(self, heap: Heap) -> None:
        self._heap = heap
        self.guard: Guard = ALWAYS
        self.periodic: set[int] = set()
        self.selections: set[int] = set()
        self.picks: set[int] = set()
        """The conditions that only say which of several items an unknown index picks."""
        self._count = 1
        self._implied: dict[int, Guard] = {}
        self._conjunctions: dict[Guard, int] = {}
        self._asked: dict[tuple[object, ...], int] = {}

    def fresh(self) -> int:
        # From 2, so that no literal equals True.
        self._count += 1
        return self._count

    def about(self, symbol: Symbol, question: Any) -> int:
        literal: int | None = symbol.memo.get(question)
        if literal is None:
            literal = self._heap.edit(symbol.memo)[question] = self.fresh()
        return literal

    def equals(self, symbol: Symbol, constant: object) -> int:
        """A value that equals one constant equals no other."""
        known: dict[object, int] = self._heap.edit(symbol.memo).setdefault("==", {})
        if constant not in known:
            literal = self.fresh()
            self._implied[literal] = frozenset(-other for other in list(known.values())[-_MOST_RIVALS:])
            self._heap.edit(known)[constant] = literal
        return known[constant]

    def all_of(self, literals: list[int]) -> Truth:
        if len(literals) <= 1:
            return literals[0] if literals else True
        key = frozenset(literals)
        if key not in self._conjunctions:
            both = self._conjunctions[key] = self.fresh()
            self._implied[both] = key.union(*(self._implied.get(literal, ()) for literal in literals))
            if any(abs(literal) in self.periodic for literal in literals):
                self.periodic.add(both)
        return self._conjunctions[key]

    def decide(self, literal: int) -> Truth:
        return True if literal in self.guard else False if -literal in self.guard else literal

    def assuming(self, literal: int) -> Guard:
        guard = self.guard.union((literal,), self._implied.get(literal, ()))
        if len(guard) <= 3 * _KEPT_LITERALS:
            return guard
        # As in a very long `elif` chain. Knowing less is safe.
        by_age = sorted(guard, key=abs)
        return frozenset((*by_age[:_KEPT_LITERALS], *by_age[-_KEPT_LITERALS:], literal))

    def narrow(self, choice: OneOf) -> Value:
        """Returns the choice without the options that the present path rules out."""
        guard = self.guard
        if not guard:
            return choice
        kept = [guard.isdisjoint(map(neg, own)) for own, _ in choice.options]
        for literal, answers in choice.tests.items():
            if literal in guard or -literal in guard:
                kept = [keep and answer != (-literal in guard) for keep, answer in zip(kept, answers, strict=True)]
        if all(kept) or not any(kept):
            return choice
        options = tuple(option for option, keep in zip(choice.options, kept, strict=True) if keep)
        return options[0][1] if len(options) == 1 else OneOf(options)

    def ask(self, choice: OneOf, question: Callable[[Value], Truth]) -> Truth:
        """Put a question to each option, and let later reads rule out those that contradict the answer."""
        truths = [question(option) for _, option in choice.options]
        answers = tuple(truth if isinstance(truth, bool) else None for truth in truths)
        if answers[0] is not None and len(set(answers)) == 1:
            return answers[0]
        # Each read may narrow the choice into a new object, so guards that tell its options apart stand for it.
        guards = tuple(own for own, _ in choice.options)
        subject = guards if all(guards) and len(set(guards)) == len(guards) else choice
        # Only a symbol remembers what it was asked. Any other option has a new literal each time.
        lasting = [
            truth if type(option) is Symbol else answer
            for (_, option), truth, answer in zip(choice.options, truths, answers, strict=True)
        ]
        key, opposite = (subject, *lasting), (subject, *(each if each is None else negate(each) for each in lasting))
        if opposite != key and opposite in self._asked:
            literal = -self._asked[opposite]
        elif not (literal := self._asked.get(key, 0)):
            literal = self._asked[key] = self.fresh()
            for sign, excluded in ((1, False), (-1, True)):
                possible = [own for own, answer in zip(guards, answers, strict=True) if answer != excluded]
                self._implied[sign * literal] = frozenset.intersection(*possible)
        if literal not in choice.tests:
            self._heap.edit(choice.tests)[literal] = answers
        return self.decide(literal)
