"""From a function's name to a call that runs, or else to the best start for the user to complete."""

from __future__ import annotations

import ast
import functools
import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from torch import nn

from ...hosting.order import Usage
from .borrowing import Loan, users_of
from .needs import UNKNOWN, Need, needs_of, tree_of
from .search import Search
from .shapes import BATCH, WIDTH, likely_shapes, vocabulary_of
from .trials import Trial, Trials
from .values import Setting

_WIDTHS = tuple((BATCH, width) for width in (WIDTH, 32, 64, 96))
_MOST_INSTANCES = 10
_MOST_FACTORIES = 2


class Invention(NamedTuple):
    call: str
    misfit: str | None = None
    """Why the call is only a suggestion."""


class Inventor:
    def __init__(self, namespace: Mapping[str, Any], tree: ast.Module, evaluate: Callable[..., object]) -> None:
        self._namespace, self._tree = namespace, tree
        self._trials = Trials(evaluate)
        self._misfit: Invention | None = None
        self._unsuited: str | None = None
        self._complaint = ""

    def invent(self, name: str, method: str | None, usages: Sequence[Usage]) -> Invention:
        with self._trials.share(0.5 if method and users_of(name, self._tree) else 1):
            call = self._call(name, method, usages)
        if method and not (call or self._unsuited):
            call = self._borrow(name, method)
        # If no input gives a number, that is the function's own doing, and worth seeing.
        if call := call or self._unsuited:
            return Invention(call)
        return self._misfit or Invention(f"{name}({UNKNOWN})", "There was no time to try any arguments.")

    def _call(self, name: str, method: str | None, usages: Sequence[Usage]) -> str | None:
        found = self._namespace[name]
        if method is None:
            return self._complete(name, found, None, [usage.first for usage in usages])
        if isinstance(inspect.getattr_static(found, method), (staticmethod, classmethod)):
            return self._complete(f"{name}.{method}", getattr(found, method), None, [])
        for instance in itertools.islice(self._instances(name, method, usages), _MOST_INSTANCES):
            callee = instance.expression + member(found, method)
            given = [usage.second for usage in usages if usage.second]
            with self._trials.share(0.5):
                call = self._complete(callee, getattr(instance.value, method), instance.value, given)
            if call:
                return call
            if self._unsuited:
                break
        return None

    def _instances(self, name: str, method: str, usages: Sequence[Usage]) -> Iterator[Trial]:
        kind = self._namespace[name]
        yield from (Trial(key, value) for key, value in list(self._namespace.items()) if type(value) is kind)
        needs = needs_of(kind)
        setting = Setting(self._namespace, kind, _WIDTHS[0], _WIDTHS, is_constructor=True)
        known = [each for usage in usages if (each := _by_name(usage.first, needs))]
        real = [Search(needs, setting, each) for each in known]
        guessed = Search(needs, setting, {})

        def build(arguments: str) -> Trial:
            return self._trials.attempt(name, kind, arguments)

        yield from (fit for search in real[:1] for fit in itertools.islice(search.fits(self._trials, build), 1))
        for factory in self._factories(name):
            if isinstance((trial := self._trials.attempt(factory, self._namespace[factory], "")).value, kind):
                yield trial
                break
        for _ in range(2):
            for fit in guessed.fits(self._trials, build):
                yield fit
                guessed.complaint = self._complaint
            if not self._trials.allow_larger():
                break
        self._give_up(guessed, f"{name}({guessed.suggestion}){member(kind, method)}({UNKNOWN})")

    def _factories(self, name: str) -> list[str]:
        """The file's functions that say that they return the class, and need nothing."""
        functions = (each for each in self._tree.body if isinstance(each, ast.FunctionDef) and each.returns)
        named = (each.name for each in functions if each.returns and ast.unparse(each.returns).strip("'") == name)
        found = (each for each in named if callable(self._namespace.get(each)))
        plain = (each for each in found if all(need.is_optional for need in needs_of(self._namespace[each])))
        return [each for each in plain if not _loads_weights(needs_of(self._namespace[each]))][:_MOST_FACTORIES]

    def _complete(
        self, callee: str, function: Callable[..., Any], owner: object, given: Sequence[Mapping[str, str]]
    ) -> str | None:
        needs, shapes = needs_of(function), likely_shapes(owner)
        setting = Setting(
            self._namespace,
            type(owner),
            shapes[0],
            tuple(shapes),
            vocabulary_of(owner),
            requires_grad=not (isinstance(owner, nn.Module) and list(owner.parameters())),
            text=f"{inspect.getdoc(function) or ''}\n{ast.unparse(tree_of(function))}",
        )
        # Calling a module, rather than its `forward`, runs its hooks.
        target = owner if isinstance(owner, nn.Module) and function == owner.forward else function

        search = Search(needs, setting, _by_name(given[0], needs) if given else {})
        if fit := next(search.fits(self._trials, functools.partial(self._trials.attempt, callee, target)), None):
            return fit.expression
        self._complaint = (search.best and search.best.misfit) or ""
        if search.best and search.best.has_run:
            self._unsuited = self._unsuited or search.best.expression
        self._give_up(search, f"{callee}({search.suggestion})")
        return None

    def _borrow(self, name: str, method: str) -> str | None:
        """Searches for a call of a model that holds the layer, which need only get as far as the layer."""
        misfit = self._misfit
        for user in users_of(name, self._tree):
            if isinstance(self._namespace.get(user), type):
                loan = Loan(self._namespace[name], method, self._namespace)
                with self._trials.share(0.5):
                    loan.take(functools.partial(self._call, user, "forward", []))
                self._misfit, self._unsuited = misfit, None
                if loan.arguments and (call := self._call(name, method, [Usage(*loan.arguments)])):
                    return call
        return None

    def _give_up(self, search: Search, suggestion: str) -> None:
        if UNKNOWN in search.suggestion or not search.best:
            reason = "Nothing in the file calls the function, and not all of its arguments can be guessed."
        else:
            reason = f"Synthesised arguments did not fit ({search.best.misfit})."
            suggestion = suggestion if suggestion.endswith(f"({UNKNOWN})") else search.best.expression
        self._misfit = self._misfit or Invention(suggestion, reason)


def member(kind: type, method: str) -> str:
    return "" if method == "forward" and issubclass(kind, nn.Module) else f".{method}"


def _loads_weights(needs: Sequence[Need]) -> bool:
    return any(need.default and need.name.startswith(("pretrain", "weights")) for need in needs)


def _by_name(arguments: Mapping[str, str], needs: Sequence[Need]) -> dict[str, str]:
    names = {str(position): need.name for position, need in enumerate(needs)}
    return {names.get(key, key): value for key, value in arguments.items()}
