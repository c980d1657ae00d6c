"""How much work one entry may take. Steps are counted, not timed, so that results are deterministic."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gradpath.source.skimming import Readable

PROGRAM_STEPS = 25_000
_ONCE_TRAINING = 40_000
"""What a whole program gets on top when it builds its first optimizer. Most scripts never do."""
_RESERVE = 15_000
"""What a whole program may overdraw for the functions that lead to training."""
TRAINING_STEPS = 20_000
SINK_STEPS = 4_000
OTHER_STEPS = 800
_GLANCE_STEPS = 60
_GENEROUS_TOTAL = 30_000
"""Past this many steps for one class, its remaining methods all get the smallest budget."""
_SIDE_STEPS = 2_000
_FOREIGN_STEPS = 3_000
_CHARACTERS_A_STEP = 130
_STARS = 400
_FEW_STARS = 32
_POLL_STEPS = 200


class Cancelled(Exception):
    """The caller no longer wants the answer."""


class Budget:
    """The steps that an entry has taken, and its limits. Callers charge work, and never set a limit."""

    def __init__(
        self, cancelled: Callable[[], bool], is_deep: bool, is_whole: bool = False, is_glance: bool = False
    ) -> None:
        self.is_glance = is_glance
        """It only bridges the time until the full analysis of an edit."""
        self.steps = 0
        """The work done, in units of about one simple statement."""
        self.ran_out = False
        self.runs: Counter[ast.AST] = Counter()
        """How often each function has been run."""
        self._is_deep = is_deep or is_whole
        self._is_whole = is_whole
        self._trains = False
        self._limit = 0
        self._foreign_steps = 0
        self._parsed: set[Readable] = set()
        self._stars: set[ast.stmt] = set()
        self._star_limit = _STARS
        self._cancelled = cancelled
        self._next_poll = 0

    @property
    def is_deep(self) -> bool:
        """Submodules are built and other files are followed, as they are where something is trained."""
        return self._is_deep

    def start(self, allowance: int) -> None:
        """Begins an entry. Where it may train, it gets more than its own allowance."""
        if self.is_glance:
            allowance = _GLANCE_STEPS
        elif self._is_whole:
            allowance = max(PROGRAM_STEPS + self._trains * _ONCE_TRAINING - self.steps, SINK_STEPS)
        elif self.steps > _GENEROUS_TOTAL:
            allowance = OTHER_STEPS
        elif self._is_deep:
            allowance = TRAINING_STEPS
        self._limit, self._foreign_steps, self.ran_out = self.steps + allowance, 0, False

    def note_training(self) -> None:
        if self._is_whole and not self._trains:
            self._trains, self._limit = True, self._limit + _ONCE_TRAINING

    def charge(self, steps: int = 1) -> None:
        self.steps += steps

    def charge_statement(self, is_foreign: bool) -> None:
        """Counts one statement, and raises `Cancelled` if the caller has given up."""
        self.steps += 1
        self._foreign_steps += is_foreign
        if self.steps >= self._next_poll:
            self._next_poll = self.steps + _POLL_STEPS
            self.poll()

    def poll(self) -> None:
        """Raises `Cancelled` if the caller has given up. In the editor, this is also where a keystroke goes first."""
        if self._cancelled():
            raise Cancelled

    def charge_file(self, source: Readable) -> None:
        """Another file costs steps when its tree is first needed."""
        if source not in self._parsed:
            self._parsed.add(source)
            self._foreign_steps += source.declared_length // _CHARACTERS_A_STEP

    def is_spent(self) -> bool:
        is_spent = self.steps >= self._limit
        self.ran_out |= is_spent
        return is_spent

    def has_reserve(self) -> bool:
        return self._is_whole and self.steps < self._limit + _RESERVE

    def is_spent_on_other_files(self) -> bool:
        """Other files get a share of the steps, which must leave some for the file that is checked."""
        is_spent = self._foreign_steps > _FOREIGN_STEPS and not self._is_whole
        self.ran_out |= is_spent
        return is_spent

    def may_search(self, star: ast.stmt) -> bool:
        """Says whether a name may be looked for in this star import of another file."""
        if star not in self._stars and len(self._stars) >= self._star_limit:
            self.ran_out |= self._star_limit == _STARS
            return False
        self._stars.add(star)
        return True

    @contextmanager
    def few_stars(self) -> Iterator[None]:
        outer, self._star_limit = self._star_limit, min(self._star_limit, len(self._stars) + _FEW_STARS)
        yield
        self._star_limit = outer

    @contextmanager
    def shallow_unless(self, may_train: bool) -> Iterator[None]:
        outer, self._is_deep = self._is_deep, self._is_deep and may_train
        yield
        self._is_deep = outer

    @contextmanager
    def side_task(self) -> Iterator[None]:
        """The block gets a small, deep budget of its own, and leaves the entry's as it was."""
        outer, began = (self._is_deep, self._limit, self._foreign_steps), self.steps
        self._is_deep, self._limit, self._foreign_steps = True, began + _SIDE_STEPS, 0
        yield
        self._is_deep, self._limit, self._foreign_steps = outer
        self._limit += self.steps - began
