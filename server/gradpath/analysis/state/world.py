"""One way in which a program may be set up. Joining the ways would hide the faults of each, so each gets a run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from gradpath.analysis.state.values import Const, Value
from gradpath.index import Index
from gradpath_rules.span import Span


class World:
    """It answers each open question in one way, and notes the other answers for later runs."""

    def __init__(
        self, index: Index, choices: Mapping[str, str], takes_defaults: bool = False, loaded: Mapping[Span, bool] = {}
    ) -> None:
        self.index = index
        self.choices = choices
        self.takes_defaults = takes_defaults
        """Flags and optional settings are as they are declared. Otherwise both of their branches are joined."""
        self.loaded = loaded
        """Where the modules are built that another world has loaded, and whether it loaded only a part."""
        self.offers: dict[tuple[str, str], None] = {}
        """The other answers, each with its question, in the order in which they came up."""
        self.has_flags = False
        self.stand_ins = 0
        """How many objects have been built to stand for those that were made out of sight."""
        self.opened: str | None = None
        """The path of the file that was opened last, as far as it is known."""
        self._questions: dict[Value, str] = {}

    def pick(self, question: str, answers: Sequence[str]) -> str:
        """Returns this world's answer, which is the first unless another was chosen for it."""
        chosen = self.choices.get(question)
        answer = chosen if chosen is not None and chosen in answers else answers[0]
        self.offers |= {(question, other): None for other in answers if other != answer}
        return answer

    def setting(self, name: str, default: str) -> Const:
        """Returns the value of a setting that holds a string."""
        value = Const(self.choices.get(name, default))
        self._questions[value] = name
        return value

    def note_rivals(self, value: Value, rivals: Iterable[object]) -> None:
        """The code has compared the value with these. If it is a setting, they are its other values."""
        if type(value) is Const and (name := self._questions.get(value)):
            self.offers |= {(name, each): None for each in rivals if isinstance(each, str) and each != value.value}
