"""From a function's name to a call that runs, or else to the best start for the user to complete."""

from __future__ import annotations

import ast
import functools
import inspect
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from torch import nn

from ...hosting.order import Usage
from .borrowing import Loan, path_to, users_of
from .needs import UNKNOWN, Need, choices_in, needs_of, returns_a_value, tree_of
from .search import Search
from .shapes import BATCH, WIDTH, likely_shapes, vocabulary_of
from .trials import Trial, Trials
from .values import Setting

_WIDTHS = tuple((BATCH, width) for width in (WIDTH, 32, 64, 96))
_MOST_INSTANCES = 10
_MOST_FACTORIES = 2
_LOADS = re.compile("pretrain|weights")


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
        self._instance: Trial | None = None
        """The last that was tried."""
        self._choices = choices_in(tree)

    def invent(self, name: str, method: str | None, usages: Sequence[Usage]) -> Invention:
        with self._trials.share(0.5 if method and users_of(name, self._tree, self._namespace) else 1):
            call = self._call(name, method, usages)
        if method and not (call or self._unsuited):
            call = self._through_subclass(name, method) or self._borrow(name, method)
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
            callee, self._instance = instance.expression + member(found, method), instance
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
        setting = Setting(self._namespace, kind, _WIDTHS[0], _WIDTHS, is_constructor=True, choices=self._choices)
        known = [each for usage in usages if (each := _by_name(usage.first, needs))]
        real = [Search(needs, setting, each) for each in known]
        guessed = Search(needs, setting, {})

        def build(arguments: str) -> Trial:
            return self._trials.attempt(name, kind, arguments)

        yield from (fit for search in real[:1] for fit in itertools.islice(search.fits(self._trials, build), 1))
        for _ in range(2):
            made = (trial for trial in map(self._make, self._factories(name)) if isinstance(trial.value, kind))
            yield from itertools.islice(made, 1)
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
        return list(itertools.islice(plain, _MOST_FACTORIES))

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
            choices=self._choices,
        )
        # Calling a module, rather than its `forward`, runs its hooks.
        target = owner if isinstance(owner, nn.Module) and function == owner.forward else function

        search = Search(needs, setting, _by_name(given[0], needs) if given else {})
        should_return, empty = returns_a_value(function), []

        def attempt(arguments: str) -> Trial:
            """A function may turn arguments away with a zero or a None, which would leave nothing to trace."""
            trial = self._trials.attempt(callee, target, arguments)
            if trial.misfit or not (should_return and trial.is_empty):
                return trial
            empty.append(trial.expression)
            return trial._replace(misfit="it returned None or nothing", has_run=False)

        if fit := next(search.fits(self._trials, attempt), None):
            return fit.expression
        self._complaint = (search.best and search.best.misfit) or ""
        if search.best and search.best.has_run:
            self._unsuited = self._unsuited or search.best.expression
        self._unsuited = self._unsuited or next(iter(empty), None)
        self._give_up(search, f"{callee}({search.suggestion})")
        return None

    def _through_subclass(self, name: str, method: str) -> str | None:
        """A base class may leave it to its heirs to build the layers that its method uses."""
        base = self._namespace[name]
        for heir, kind in list(self._namespace.items()):
            if isinstance(kind, type) and base in kind.__mro__[1:] and getattr(kind, method) == getattr(base, method):
                with self._trials.share(0.5):
                    return self._call(heir, method, [])
        return None

    def _borrow(self, name: str, method: str) -> str | None:
        """Searches for a call of a model that holds the layer, which need only get as far as the layer."""
        misfit, kind = self._misfit, self._namespace[name]
        for user in users_of(name, self._tree, self._namespace):
            loan, self._instance = Loan(kind, method, self._namespace), None
            with self._trials.share(0.5):
                loan.take(functools.partial(self._call_model, user))
            model, self._misfit, self._unsuited = self._instance, misfit, None
            if loan.arguments and not (model or isinstance(self._namespace[user], type)):
                model = self._make(user)  # It called the layer while it was being built, which ended the loan.
            if loan.arguments and loan.can_be_built:
                with self._trials.share(0.5):
                    if call := self._call(name, method, [Usage(*loan.arguments)]):
                        return call
            # Some layers can only be built by their model, which gives them a backbone or completes their settings.
            if model and (found := path_to(kind, model.value)):
                callee, given = model.expression + found[0] + member(kind, method), (loan.arguments or ())[1:]
                with self._trials.share(0.5):
                    if call := self._complete(callee, getattr(found[1], method), found[1], given):
                        return call
        return None

    def _call_model(self, user: str) -> None:
        if isinstance(self._namespace[user], type):
            self._call(user, "forward", [])
            return
        made = self._make(user)
        made = self._make(user) if made.misfit and self._trials.allow_larger() else made
        if isinstance(made.value, nn.Module):
            self._instance = made
            self._complete(made.expression, made.value.forward, made.value, [])

    def _make(self, factory: str) -> Trial:
        """Calls a function that makes a model, with whatever would load weights turned off."""
        loaders = (each for each in needs_of(self._namespace[factory]) if each.default and _LOADS.match(each.name))
        arguments = ", ".join(f"{each.name}={False if each.default is True else None}" for each in loaders)
        return self._trials.attempt(factory, self._namespace[factory], arguments)

    def _give_up(self, search: Search, suggestion: str) -> None:
        if UNKNOWN in search.suggestion or not search.best:
            reason = "Nothing in the file calls the function, and not all of its arguments can be guessed."
        else:
            reason = f"Synthesised arguments did not fit ({search.best.misfit})."
            suggestion = suggestion if suggestion.endswith(f"({UNKNOWN})") else search.best.expression
        self._misfit = self._misfit or Invention(suggestion, reason)


def member(kind: type, method: str) -> str:
    return "" if method == "forward" and issubclass(kind, nn.Module) else f".{method}"


def _by_name(arguments: Mapping[str, str], needs: Sequence[Need]) -> dict[str, str]:
    names = {str(position): need.name for position, need in enumerate(needs)}
    return {names.get(key, key): value for key, value in arguments.items()}
