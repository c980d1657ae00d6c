"""Putting the page together. It loads nothing, and its policy allows only its own style and script."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from gradpath.check.reports import Reader
from gradpath.present.picture.diagram import condense, drop_shortcuts
from gradpath.present.picture.drawing import draw
from gradpath.present.picture.inputs import ObservedRun
from gradpath.present.picture.links import Links, as_html
from gradpath.present.picture.plot import plot
from gradpath_rules.diagnostic import Severity
from gradpath_rules.flow.graph import FlowGraph
from gradpath_rules.flow.nodes import Node
from gradpath_rules.queries.gradient_states import Gradient, predicted_gradients
from gradpath_rules.syntax import Code

_MOST_BOXES = 150


def of_run(result: ObservedRun, title: str, *, in_editor: bool = False) -> str:
    """The page of a run.

    In an editor, a click posts `{path, cell, line, column}` (all from 1, in characters) to the webview's owner.
    """
    links = Links(result.sources.get, in_editor)
    gradients = {each.node: each.gradient for each in (*result.tensors, *result.parameters)}
    remarks = [
        links.to(each.span, f"{each.code} {_prose(each.message)}", each.severity.value)
        for each in result.diagnostics
        if each.severity is not Severity.HINT
    ]
    remarks += map(_prose, result.notes)
    sections = [_path(result.graph, gradients, result.sources.get, links, None)]
    if result.parameters:
        sections.append(f"<section><h2>Gradient norm by layer</h2>{plot(result.parameters, links)}</section>")
    return _page(title, result.summary, remarks, sections, links)


def of_graph(graph: FlowGraph, read: Reader, title: str, *, focus: Node | None = None, in_editor: bool = False) -> str:
    """The page of a predicted graph. With a `focus`, it shows only the paths through that node."""
    links = Links(read, in_editor)
    sections = [_path(graph, predicted_gradients(graph), read, links, focus)]
    return _page(title, "Predicted from the source, without running it", [], sections, links)


def _path(graph: FlowGraph, gradients: Mapping[Node, Gradient], read: Reader, links: Links, focus: Node | None) -> str:
    boxes = condense(graph, gradients, Code(read), focus)
    left_out = f"<p>The first {len(boxes) - _MOST_BOXES:,} boxes are left out.</p>" if len(boxes) > _MOST_BOXES else ""
    drop_shortcuts(boxes := boxes[-_MOST_BOXES:])
    drawing = draw(boxes, links) if boxes else "<p>Nothing here requires a gradient.</p>"
    return f"<section><h2>From parameters to loss</h2>{left_out}{drawing}</section>"


def _prose(text: str) -> str:
    return re.sub("`([^`]+)`", r"<code>\1</code>", as_html(text))


def _page(title: str, summary: str, remarks: list[str], sections: list[str], links: Links) -> str:
    style, script = (Path(__file__).with_name(name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
    policy = f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; base-uri 'none'"
    items = "".join(f"<li>{remark}</li>" for remark in remarks)
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{as_html(title)}</title>
<style>{style}</style>
</head>
<body>
<header><h1>{as_html(title)}</h1><p>{as_html(summary)}</p><ul>{items}</ul></header>
<main>{"".join(sections)}</main>
{links.excerpts()}
<script>{script}</script>
</body>
</html>"""


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
