"""What a watch or a trace has found."""

from __future__ import annotations

import html
import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

from gradpath.api.tape import Tape

if TYPE_CHECKING:
    from gradpath.runtime.results.judgement import Judgement


class Run:
    """The result of `watch` or `trace`. It prints as its verdict, and a notebook shows its picture."""

    def __init__(self, tape: Tape, title: str) -> None:
        self._tape = tape
        self._title = title
        self._directory = os.getcwd()

    def assert_healthy(self) -> None:
        """Raises an `AssertionError` that names each victim and its line, or says why the run is inconclusive."""
        from gradpath.present import runs

        __tracebackhide__ = True  # pytest then shows the test's own line.
        if self._judgement.verdict.value != "healthy":
            raise AssertionError(runs.causes_in_brief(self._judgement))

    def to_json(self) -> dict[str, Any]:
        """Returns the object that `gradpath run --output-format json` prints."""
        from gradpath.runtime.results.report import as_json

        return as_json(self._judgement)

    def __str__(self) -> str:
        from gradpath.present import runs
        from gradpath.present.terminal import Palette

        return runs.full(self._judgement, Palette(None))

    def __repr__(self) -> str:
        return str(self) if self._tape.recording.ended else "<gradpath.Run, still watching>"

    def _repr_html_(self) -> str:
        from gradpath.present import picture

        page = html.escape(picture.of_run(self._judgement, self._title))
        return f'<iframe sandbox="allow-scripts" style="width:100%;height:36em;border:0" srcdoc="{page}"></iframe>'

    @cached_property
    def _judgement(self) -> Judgement:
        """The records are read only when someone asks, so that a job which never does pays nothing."""
        from gradpath.project import Project
        from gradpath.project.configuration import Configuration
        from gradpath.runtime.results.interpretation import interpret
        from gradpath.runtime.results.judgement import Judgement
        from gradpath.runtime.results.recording import Outcome

        tape, recording = self._tape, self._tape.recording
        if recording.ended is None:
            raise RuntimeError("the run has no verdict until its `with` block has ended")
        status, seconds, reason, failure, _ = recording.ended
        notes = [*recording.notes, *filter(None, [reason])]
        outcome = Outcome(status, None, seconds, [recording], notes, recording if failure else None, tape.anchor)
        project = Project([self._directory])
        project.set_buffers({**tape.texts})
        return Judgement.of(interpret(outcome, project, tape.anchor.path, None, []), tape.anchor.path, Configuration())
