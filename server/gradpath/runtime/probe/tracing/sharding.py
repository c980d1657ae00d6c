"""What `torch.distributed` does to parameters: it swaps other tensors into their places, or flattens them into one."""

from __future__ import annotations

from typing import NamedTuple

import torch
import torch.distributed

from ..records import Rank


class Slot(NamedTuple):
    """The place of a parameter."""

    module: torch.nn.Module
    name: str


def is_distributed() -> bool:
    return torch.distributed.is_available() and torch.distributed.is_initialized()


def rank() -> Rank | None:
    return Rank(torch.distributed.get_rank(), torch.distributed.get_world_size()) if is_distributed() else None


def occupant(slot: Slot) -> torch.Tensor | None:
    stored = vars(slot.module)
    found = stored.get(slot.name, stored["_parameters"].get(slot.name))
    return found if isinstance(found, torch.Tensor) else None


def slots_in(tensor: torch.Tensor) -> list[Slot]:
    """The parameters that FSDP has flattened into this one. Empty for any other tensor."""
    return [Slot(info.module, info.param_name) for info in getattr(tensor, "_param_infos", ())]
