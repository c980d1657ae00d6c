"""Whether a step really moves each parameter, judged on a few hundred of its elements."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import torch

from ..records import Update
from .reading import readable, thinned


class Snapshot:
    """The parameters just before a step."""

    def __init__(self, parameters: Mapping[int, torch.Tensor]) -> None:
        self._parameters = {node: each for node, each in parameters.items() if readable(each) is not None}
        self._before = {node: _sample(each).clone() for node, each in self._parameters.items()}

    def updates(self) -> Iterator[tuple[int, Update]]:
        """All of one device and type are measured together, for each operation costs more than its elements do."""
        alike: dict[tuple[torch.device, torch.dtype], list[int]] = {}
        for node, parameter in self._parameters.items():
            if readable(parameter.grad) is not None:
                alike.setdefault((parameter.device, parameter.dtype), []).append(node)
        for nodes in alike.values():
            parameters = [self._parameters[node] for node in nodes]
            before = _table([self._before[node] for node in nodes])
            after = _table([_sample(each) for each in parameters])
            is_fed = _table([_sample(each.grad) for each in parameters]) != 0
            change = after - before
            lengths = [each.norm(dim=1) for each in (change, before, after)]
            rows = torch.stack([is_fed.sum(1), (is_fed & (change != 0)).sum(1), *lengths], 1).tolist()
            for node, parameter, (fed, moved, step, *sizes) in zip(nodes, parameters, rows, strict=True):
                size = step / max(sizes) if step else 0.0
                yield node, Update(moved / fed if fed else None, size, _is_symmetric(parameter))


def _sample(tensor: torch.Tensor | None) -> torch.Tensor:
    values = readable(tensor)
    assert values is not None
    return thinned(values)


def _table(rows: list[torch.Tensor]) -> torch.Tensor:
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).cpu().double()


def _is_symmetric(parameter: torch.Tensor) -> bool:
    if parameter.dim() < 2 or len(parameter) < 2 or hasattr(parameter, "to_local"):
        return False
    tensors = map(readable, (parameter, parameter.grad))
    return all(each is not None and each[0].equal(each[-1]) and bool((each == each[0]).all()) for each in tensors)
