"""`gradpath.watch` and `gradpath.trace`."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from gradpath.api.run import Run
from gradpath.api.tape import Tape

if TYPE_CHECKING:
    from gradpath.runtime.probe.calling.watching import Model


def watch(*models: Model) -> contextlib.AbstractContextManager[Run]:
    """Watches the training inside a `with` block, which runs as it would unwatched.

    Models are found as they are called. One that is given here is accounted for even if it never is.
    """
    _check(models, "watch")
    caller = sys._getframe(1)
    return _watch(caller.f_code.co_filename, caller.f_lineno, models)


def trace(model: Model, /, *args: Any, **kwargs: Any) -> Run:
    """Calls the model once, and backpropagates from its outputs.

    Its weights, buffers and gradients, and torch's random state, are left as they were.
    """
    from gradpath.runtime.probe.calling.watching import trace_call

    _check((model,), "trace")
    caller = sys._getframe(1)
    tape = Tape(caller.f_code.co_filename, caller.f_lineno)
    trace_call(tape.add, caller.f_code.co_filename, caller.f_lineno, model, args, kwargs)
    return Run(tape, type(model).__name__)


@contextlib.contextmanager
def _watch(file: str, line: int, models: tuple[Model, ...]) -> Iterator[Run]:
    from gradpath.runtime.probe.calling.watching import watching

    tape = Tape(file, line)
    with watching(tape.add, file, line, models):
        yield Run(tape, ", ".join(type(model).__name__ for model in models) or "Training")


def _check(models: tuple[object, ...], function: str) -> None:
    from gradpath.runtime.probe.calling.watching import is_model

    for model in models:
        if not is_model(model):
            raise TypeError(f"gradpath.{function}() takes a torch.nn.Module, not {type(model).__name__}")
