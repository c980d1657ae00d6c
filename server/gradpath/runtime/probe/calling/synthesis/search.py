"""Finding arguments that fit: one is changed at a time, starting from the try that got furthest."""

from __future__ import annotations

import heapq
import itertools
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from .configs import shallower
from .needs import UNKNOWN, Need, spell
from .shapes import Shape, corrections, quoted_shape
from .trials import Trial, Trials
from .values import Setting, values_for

_MOST_TRIES = 300
_MOST_CORRECTIONS = 3
_SIZES = re.compile(r"(?<=randn\()[\d, ]+|(?<=rand\()[\d, ]+|(?<=ones\()[\d, ]+|(?<=, \()[\d, ]+|^[\d, \[\]]+$")


class _Choice(NamedTuple):
    shape: Shape
    picks: tuple[int, ...]
    """The position of each parameter's value among its options."""


class Search:
    def __init__(self, needs: Sequence[Need], setting: Setting, known: Mapping[str, str]) -> None:
        """`known` holds the arguments that real code passes."""
        self._needs, self._setting, self._known = needs, setting, known
        self._options: dict[Shape, list[list[str | None]]] = {}
        self.best: Trial | None = None
        """The misfit that got furthest."""
        self.complaint = ""
        """Why the last fit turned out to be of no use. It guides the next."""

    @property
    def suggestion(self) -> str:
        """The likeliest arguments, with a gap for each that nothing tells of."""
        return spell(self._needs, [each[0] for each in self._all_options(self._setting.shape)])

    def fits(self, trials: Trials, attempt: Callable[[str], Trial]) -> Iterator[Trial]:
        start = _Choice(self._setting.shape, (0,) * len(self._needs))
        order = itertools.count()
        tried: set[str] = set()
        pending: list[tuple[tuple[float, ...], int, _Choice]] = [((), next(order), start)]
        while pending and len(tried) < _MOST_TRIES and not trials.are_over:
            choice = heapq.heappop(pending)[-1]
            options = self._options_for(choice.shape)
            values = [each[min(pick, len(each) - 1)] for each, pick in zip(options, choice.picks, strict=True)]
            if UNKNOWN in (arguments := spell(self._needs, values)) or arguments in tried:
                continue
            tried.add(arguments)
            trial = attempt(arguments)
            if trial.misfit is None:
                yield trial
            elif self.best is None or trial.reach > self.best.reach:
                self.best = trial
            rank = (*(-line for line in trial.reach), 1) if trial.misfit else (-math.inf,)
            neighbours = list(self._neighbours(choice, trial.misfit or self.complaint, is_start=choice is start))
            if trial.misfit and trial.has_run:  # The values are wrong, and a smaller shape would only pass by luck.
                neighbours = [each for each in neighbours if each.shape == choice.shape]
            for each in neighbours:
                heapq.heappush(pending, (rank, next(order), each))

    def _neighbours(self, choice: _Choice, message: str, is_start: bool) -> Iterator[_Choice]:
        def changed(at: int, pick: int) -> _Choice:
            return choice._replace(picks=(*choice.picks[:at], pick, *choice.picks[at + 1 :]))

        options = self._options_for(choice.shape)
        if "TooLarge" in message:
            fewer = (
                len(each) - 1 if shallower(need) else None for need, each in zip(self._needs, options, strict=True)
            )
            yield choice._replace(picks=tuple(new or old for new, old in zip(fewer, choice.picks, strict=True)))
        names = [rf"\b{need.name.replace('_', '[_ ]')}\b" for need in self._needs]
        named = [at for at, name in enumerate(names) if re.search(name, message)]
        for at in named:
            yield from (changed(at, pick) for pick in range(len(options[at]) if self._setting.is_constructor else 2))
        shape = choice.shape
        if not self._setting.is_constructor:
            for wrong, right in itertools.islice(corrections(shape[1:], message), _MOST_CORRECTIONS):
                yield choice._replace(shape=(shape[0], *(right if size == wrong else size for size in shape[1:])))
        mended = []
        for at, each in enumerate(options):
            given = each[min(choice.picks[at], len(each) - 1)] or ""
            for value in (*self._with_key(given, message, shape), *_mended(given, message, shape[-1])):
                each += [] if value in each else [value]
                mended.append(changed(at, each.index(value)))
        reshaped = [choice._replace(shape=other) for other in self._setting.shapes]
        is_shape_first = not (self._setting.is_constructor or any(choice.picks) or message.startswith("KeyError"))
        yield from (*reshaped, *mended) if is_shape_first else (*mended, *reshaped)
        # An optional parameter is worth giving only if the error names it, or something was None.
        lacks = is_start or any(word in message for word in ("None", "divisible", "Assertion"))
        free = [at for at, each in enumerate(options) if each[0] is not None or at in named or choice.picks[at]]
        for pick in range(max(map(len, options), default=0)):
            for at, each in enumerate(options):
                if pick < len(each) and (at in free or (lacks and pick == 1)):
                    yield changed(at, pick)

    def _with_key(self, value: str, message: str, shape: Shape) -> Iterator[str]:
        """The value with the tensor that its dictionaries were found to lack."""
        if (key := re.fullmatch(r"KeyError: '(\w+)'", message)) and "{'" in value and f"'{key[1]}'" not in value:
            for tensor in values_for(Need(key[1], "Tensor"), replace(self._setting, shape=shape))[:_MOST_CORRECTIONS]:
                yield value.replace("{'", f"{{'{key[1]}': {tensor}, '")

    def _options_for(self, shape: Shape) -> list[list[str | None]]:
        if shape not in self._options:
            every = self._all_options(shape)
            self._options[shape] = [[value for value in each if value != UNKNOWN] or [UNKNOWN] for each in every]
        return self._options[shape]

    def _all_options(self, shape: Shape) -> list[list[str | None]]:
        setting = replace(self._setting, shape=shape)
        found: list[list[str | None]] = []
        for at, need in enumerate(self._needs):
            known = [self._known[need.name]] if need.name in self._known else []
            if not need.is_optional:
                found.append([*known, *values_for(need, setting)])
            elif need.default is None:
                values = [each for each in values_for(need, setting) if each not in (UNKNOWN, "None")]
                is_the_input = at == 0 and not setting.is_constructor
                found.append([*known, *values, None] if is_the_input else [*known, None, *values])
            else:
                found.append([*known, None, *(shallower(need) if setting.is_constructor else ())])
        return found


def _mended(value: str, message: str, width: int) -> Iterator[str]:
    """The value with one of its sizes, its length or its whole shape, as the error would have it."""
    if not (first := _SIZES.search(value)):
        return
    sizes = [int(size) for size in re.findall(r"\d+", first[0])]
    for wrong, right in itertools.islice(corrections(sizes, message), _MOST_CORRECTIONS):
        yield _resized(value, wrong, right)
    if re.fullmatch(r"[(\[][\d, ]+[)\]]", value):  # The error may as well say how many numbers it wants.
        lengths = (int(each) for each in re.findall(r"\b[2-9]\b", message))
        yield from (str([sizes[0]] * length) for length in lengths if length != len(sizes))
    if "torch." in value and re.search(r"[(\[][A-Za-z]\w*, ", message) and (shape := quoted_shape(message, width)):
        yield f"torch.rand({', '.join(map(str, shape))}).cumsum(-1)"


def _resized(value: str, wrong: int, right: int) -> str:
    return _SIZES.sub(lambda sizes: re.sub(rf"\b{wrong}\b", str(right), sizes[0]), value)
