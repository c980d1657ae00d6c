"""Putting the page together. It loads nothing, and its policy allows only its own style and scripts."""

from __future__ import annotations

import base64
import hashlib
import html
import json
import re
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

from gradpath.check.reports import Reader
from gradpath.present.picture import content

if TYPE_CHECKING:
    from gradpath.present.hovers.explanation import Explanation
    from gradpath.runtime.results.judgement import Judgement

_WEB = Path(__file__).with_name("web")
_LIBRARY = Path(__file__).with_name("third_party") / "dagre.js"
"""The build puts it there. Without it, the page says what is missing in place of the diagram."""
_MODULES = ("elements", "tree", "wording", "links", "header", "layout", "camera", "diagram", "chart", "main")
"""Each comes after those that it imports, so they can be joined into one inline script."""
_IMPORT = re.compile(r'^import [^;]* from "\./\w+\.js";\n', re.MULTILINE)
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def of_run(judgement: Judgement, title: str, *, in_editor: bool = False) -> str:
    """The page of a run.

    In an editor, a click posts `{path, cell, line, column}` (all from 1, in characters) to the webview's owner.
    """
    return _page(title, content.observed(judgement, in_editor))


def of_explanation(asked: Explanation, read: Reader, title: str, *, in_editor: bool = False) -> str:
    """The page of the predicted paths through one tensor or layer."""
    return _page(title, content.predicted(asked, read, in_editor))


def _page(title: str, data: dict[str, Any]) -> str:
    """It is in ASCII, whatever it is saved as."""
    style = _read("page.css")
    script = "".join(_IMPORT.sub("", _read(f"{name}.js")) for name in _MODULES)
    script = re.sub("[^\x00-\x7f]", lambda match: json.dumps(match[0])[1:-1], script)
    library = _LIBRARY.read_text(encoding="utf-8") if _LIBRARY.is_file() else ""
    return Template(_read("page.html")).substitute(
        policy=f"style-src {_digest(style)}; script-src {_digest(library)} {_digest(script)}",
        title=html.escape(_UNPRINTABLE.sub("\ufffd", title)).encode("ascii", "xmlcharrefreplace").decode(),
        style=style,
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        library=library,
        script=script,
    )


def _read(name: str) -> str:
    return (_WEB / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
