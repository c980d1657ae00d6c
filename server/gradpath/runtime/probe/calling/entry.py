"""Getting one function called: by the user's expression, as it is, by a real caller, or with invented arguments."""

from __future__ import annotations

import ast
import asyncio
import functools
import inspect
import itertools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

from ..hosting import failure
from ..hosting.blame import device_fault
from ..hosting.session import Session
from ..records import Arguments, Called
from ..tracing.training import Tally
from .program import Definition, Program
from .projection import project
from .synthesis.invention import Inventor
from .synthesis.needs import UNKNOWN

_CALLS_WITHOUT_BACKWARD = 500
"""A caller that only ever predicts is not waited for."""
_MOST_YIELDS = 100


class _Interrupt(BaseException):
    """Ends the file's top level, which is training or predicting when only its definitions are wanted."""


class Entry:
    def __init__(self, session: Session, program: Program, qualname: str | None) -> None:
        self._session = session
        self._probe = session.probe
        self._program = program
        self._qualname = qualname
        self._chain = program.find(qualname) if qualname else []
        if qualname and not self._chain:
            session.host.refuse(f"the file defines no function or class `{qualname}`")
        if self._chain and isinstance(self._chain[-1], ast.ClassDef):
            self._chain = program.find(f"{qualname}.forward") or self._chain
        self._first_call: Callable[[], object] | None = None
        self._calls = 0

    def run(self, call: str | None) -> None:
        probe = self._probe
        if self._chain:
            definition = self._chain[-1]
            start = definition.lineno, definition.col_offset
            probe.recorder.sites.outside = probe.recorder.sites.at(self._session.host.order.file, *start, *start)
        if call is not None:
            self._load()
            self._evaluate_given(call)
        elif (call := self._call_without_arguments()) is not None:
            self._load()
            self._evaluate(call, Arguments.NONE_NEEDED)
        elif not self._capture():
            self._synthesise()

    @property
    def _reached_backward(self) -> bool:
        return self._probe.training.tally.backwards > 0

    def _begin(self, arguments: Arguments, call: str | None) -> None:
        """Marks the start of the call that was asked for. What ran before only set the stage."""
        recorder = self._probe.recorder
        with recorder:
            recorder.locate([])
        torch.set_grad_enabled(True)
        self._probe.training.tally = Tally()
        recorder.begin()
        recorder.sink(Called(arguments, call))

    def _load(self) -> None:
        def interrupt() -> None:
            raise _Interrupt

        self._probe.training.before_backward = interrupt
        try:
            self._program.execute(as_main=False)
        except _Interrupt:
            self._session.notes.say("The file trains as it loads, so its top level was ended at the first backward.")
        except (Exception, SystemExit) as error:
            self._tolerate(error)
        self._probe.training.before_backward = lambda: None
        self._program.finish_defining()

    def _tolerate(self, error: BaseException) -> None:
        """The top level's trouble is not the function's, unless the function is then missing."""
        self._program.finish_defining()
        if failure.is_failure(error):
            if isinstance(error, ImportError) or not self._chain or self._chain[0].name not in self._program.namespace:
                raise error
            self._session.notes.say(f"The file's top level ended early ({failure.summarise(error)}).")

    def _evaluate(self, call: str, arguments: Arguments) -> None:
        self._begin(arguments, call)
        project(self._result_of(call), self._probe)

    def _evaluate_given(self, call: str) -> None:
        try:
            self._evaluate(call, Arguments.GIVEN)
        except Exception as error:
            paths = (frame.f_code.co_filename for frame in failure.frames_of(error))
            if (
                self._session.host.order.can_ask
                and self._session.host.order.file not in paths
                and not device_fault(error)
            ):
                self._session.ask(call, f"The call failed before it reached the code ({failure.summarise(error)}).")
            raise

    def _call_without_arguments(self) -> str | None:
        match self._chain:
            case [ast.FunctionDef() as function] if not _required(function):
                return f"{function.name}()"
            case [ast.ClassDef() as owner, ast.FunctionDef() as method] if _takes_no_input(method):
                constructor = self._program.find(f"{owner.name}.__init__")
                if constructor and _required(constructor[-1]) <= 1 and not method.decorator_list:
                    return f"{owner.name}(){_member(method.name)}()"
        return None

    def _capture(self) -> bool:
        """Run the file. If it calls the function and goes on to a backward of its own, that is the best answer."""
        session = self._session
        if isinstance(self._chain[-1], ast.FunctionDef):
            self._program.watch(self._chain[-1], self._watcher)

        def interrupt_unless_seen(reason: str) -> None:
            if self._first_call and self._reached_backward:
                session.stop(reason)
            raise _Interrupt

        session.on_enough = interrupt_unless_seen
        try:
            self._program.execute(as_main=True)
        except _Interrupt:
            self._program.finish_defining()
        except (Exception, SystemExit) as error:
            if self._first_call and failure.is_failure(error):
                raise
            self._tolerate(error)
        finally:
            session.on_enough = session.stop
        first_call, self._calls = self._first_call, -1
        if first_call and not self._reached_backward:
            self._begin(Arguments.CAPTURED, None)
            project(_completed(first_call()), self._probe)
        return first_call is not None

    def _watcher(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def watched(*args: Any, **kwargs: Any) -> Any:
            if self._calls == 0:
                self._first_call = lambda: function(*args, **kwargs)
                self._probe.recorder.sink(Called(Arguments.CAPTURED, None))
                self._probe.training.tally = Tally()
            if self._calls >= 0:
                self._calls += 1
            if self._calls > _CALLS_WITHOUT_BACKWARD and not self._reached_backward:
                raise _Interrupt
            return function(*args, **kwargs)

        return watched

    def _synthesise(self) -> None:
        session, name = self._session, self._chain[0].name
        if len(self._chain) > 2 or any(not isinstance(outer, ast.ClassDef) for outer in self._chain[:-1]):
            session.ask(f"{name}({UNKNOWN})", "The function is nested, and nothing called it.")
        is_class = isinstance(self._chain[0], ast.ClassDef)
        method = self._chain[1].name if len(self._chain) > 1 else "forward" if is_class else None
        inventor = Inventor(self._program.namespace, self._program.tree, self._result_of)
        try:
            with self._probe.recorder.pause:  # The tries that fail are no part of the result.
                call, misfit = inventor.invent(name, method, session.host.order.usages)
        except Exception as error:
            reason = f"The function could not be inspected ({failure.summarise(error)})."
            session.ask(f"{self._qualname}({UNKNOWN})", reason)
        if misfit:
            session.ask(call, misfit)
        try:
            self._evaluate(call, Arguments.SYNTHESISED)
        except Exception as error:
            if self._reached_backward or self._probe.training.last_error or device_fault(error):
                raise
            session.ask(call, f"Synthesised arguments did not fit ({failure.summarise(error)}).")

    def _result_of(self, call: str, **names: object) -> object:
        return _completed(self._program.evaluate(call, torch=torch, SimpleNamespace=SimpleNamespace, **names))


def _completed(result: object) -> object:
    """Calling a generator function or an `async` one runs none of its body."""
    if inspect.isgenerator(result):
        return list(itertools.islice(result, _MOST_YIELDS))
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def _member(method: str) -> str:
    return "" if method == "forward" else f".{method}"


def _takes_no_input(method: ast.FunctionDef) -> bool:
    """A `forward` whose inputs are all optional still needs one of them."""
    return _required(method) <= 1 and not (method.name == "forward" and len(method.args.args) > 1)


def _required(function: Definition) -> int:
    if isinstance(function, ast.ClassDef):
        return 0
    arguments = function.args
    return len(arguments.posonlyargs + arguments.args) - len(arguments.defaults) + arguments.kw_defaults.count(None)
