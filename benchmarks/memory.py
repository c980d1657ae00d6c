"""The server's memory through a long spell of editing."""

import itertools
import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.editing import Editor, editor_in, places_to_type
from benchmarks.supplies import lines_in, model_files, workspace_with
from benchmarks.table import Table

_FILES = 50
_EDITS = 2_000
_READINGS = 4
_KEYS_BEFORE_A_PAUSE = 18
_PAUSES_AT_THE_START = 20


def long_editing(folder: Path) -> Table:
    workspace = workspace_with("timm", folder)
    paths = model_files(workspace)[:_FILES]
    with editor_in(workspace) as editor:
        places = {editor.open(path): places_to_type(path) for path in paths}
        for _ in range(_PAUSES_AT_THE_START):
            editor.rest()
        edits = _endless_typing(editor, places)
        readings = {0: editor.megabytes()}
        for count, _ in enumerate(itertools.islice(edits, _EDITS), 1):
            if count % (_EDITS // _READINGS) == 0:
                readings[count] = editor.megabytes()
    lines = lines_in(paths)
    return Table(
        f"The server's resident memory with {len(paths)} of timm's models open ({lines:,} lines)",
        ["Edits", "Memory", "Against the start"],
        [[f"{count:,}", f"{size:.0f} MB", f"{size / readings[0]:.2f}x"] for count, size in readings.items()],
    )


def _endless_typing(editor: Editor, places: dict[str, list[tuple[int, int]]]) -> Iterator[None]:
    chance = random.Random(0)
    for uri in itertools.cycle(uri for uri in places if places[uri]):
        for count, _ in enumerate(editor.typing(uri, *chance.choice(places[uri])), 1):
            if count == _KEYS_BEFORE_A_PAUSE:
                editor.rest()
            yield
