"""Mixed precision in apex, which leaves clearing and stepping to its caller."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def initialize(models: Any, optimizers: Any = None, *_: Any, **__: Any) -> Any:
    return models if optimizers is None else (models, optimizers)


@contextmanager
def scale_loss(loss: Any, *_: Any, **__: Any) -> Iterator[Any]:
    yield loss


def master_params(optimizer: Any) -> Any:
    return optimizer.state_dict()  # Some tensors, and no way to clear or step.
