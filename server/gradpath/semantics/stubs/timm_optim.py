"""timm's optimizer factories, each of which takes all that it is given."""

from typing import Any

import torch


def create_optimizer(args: Any, model: Any, *_: Any, **__: Any) -> Any:
    return torch.optim.SGD(model.parameters())


def create_optimizer_v2(model_or_params: Any, *_: Any, **__: Any) -> Any:
    return torch.optim.SGD(model_or_params)


def param_groups(model: Any, *_: Any, **__: Any) -> Any:
    return list(model.parameters())
