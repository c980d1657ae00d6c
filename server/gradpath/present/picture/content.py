"""The data that the page draws. `web/data.d.ts` gives its types."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

from gradpath.check.reports import Place, Reader, Report
from gradpath.present.picture.diagram import condense
from gradpath.present.picture.folding import nest
from gradpath.present.picture.history import History, number
from gradpath.present.picture.parts import Kind, Part
from gradpath.present.picture.places import Places
from gradpath_rules.flow.nodes import Node, Origin
from gradpath_rules.queries.gradient_states import State, predicted_gradients
from gradpath_rules.queries.walks import leaf_of
from gradpath_rules.span import Span
from gradpath_rules.syntax import Code

if TYPE_CHECKING:
    from gradpath.present.hovers.explanation import Explanation
    from gradpath.runtime.results.judgement import Judgement


def observed(judgement: Judgement, in_editor: bool) -> dict[str, Any]:
    result = judgement.result
    causes = list(_with_spans(judgement))
    blamed = {span for _, span in causes}
    gradients = {each.node: each.gradient for each in (*result.tensors, *result.parameters)}
    if result.untraced_nonfinite_step is not None:  # A tensor would be green, on the very path that the NaN took.
        earlier = {each.node for each in result.tensors if each.state is State.GRADIENT and not leaf_of(each.node)}
        gradients = {node: gradient for node, gradient in gradients.items() if node not in earlier}
    parts = condense(result.graph, gradients, Code(result.sources.get), blamed, ())
    victims = tuple(f"{name}{end}" for report, _ in causes for name in report.victims for end in ".[")
    harmed = {each.node for each in result.parameters if f"{each.name}.".startswith(victims)}
    # A cut can be set up on one line and blamed on another, as when a decorator turns gradients off.
    blamed |= {cause for node in harmed if (cause := gradients[node].cause)}
    _mark(parts, blamed, harmed)
    places = Places(result.sources.get, in_editor)
    return {
        "verdict": judgement.verdict.value,
        "headline": _headline(judgement),
        "summary": result.summary,
        "notes": result.notes,
        "causes": [
            {
                "code": report.code,
                "message": _sentence(report),
                "repair": report.repair or next((fix.title for fix in report.fixes), None),
                "place": places.number(span),
            }
            for report, span in causes
        ],
        **_drawing(parts, gradients, History(result.graph.measured), places),
    }


def predicted(asked: Explanation, read: Reader, in_editor: bool) -> dict[str, Any]:
    from gradpath.present.picture import answer  # It needs the interpreter, which the picture of a run does not.

    graph, code, places = asked.graph, Code(read), Places(read, in_editor)
    gradients = predicted_gradients(graph)
    parts = condense(graph, gradients, code, (), asked.focus)
    stops, remarks = answer.stops(asked, code), answer.remarks(asked)
    _mark(parts, {stop.span for stop in stops}, ())
    return {
        "verdict": "predicted",
        "headline": remarks[0] if remarks else f"`{asked.name}` has no graph, and owes nothing to a trainable.",
        "summary": "from the source, without running it",
        "notes": remarks,
        "causes": [
            {"code": None, "message": sentence, "repair": None, "place": places.number(span), "freezes": is_freeze}
            for span, sentence, is_freeze in stops
        ],
        **_drawing(parts, gradients, History(graph.measured), places),
    }


def _headline(judgement: Judgement) -> str:
    """What to say if there is no cause."""
    result, verdict = judgement.result, judgement.verdict.value
    if verdict != "healthy":
        return "The program failed." if verdict == "faulty" else (result.notes or ["No training was seen."])[-1]
    if cut := [each.name for each in result.parameters if each.state is State.CUT]:
        others = f" and {len(cut) - 1} more" if cut[1:] else ""
        return f"No rule found a fault, but a cut keeps the gradient from `{cut[0]}`{others}."
    return "Training was seen, and no rule found a fault."


def _sentence(report: Report) -> str:
    """A message may name only the first victim of a line that runs in every block."""
    unnamed = [name for name in report.victims if f"`{name}`" not in report.message]
    if not unnamed or len(unnamed) == len(report.victims) or " more" in report.message:
        return report.message
    return f"{report.message}. It also harms {f'{len(unnamed)} more, up to ' if unnamed[1:] else ''}`{unnamed[-1]}`"


def _with_spans(judgement: Judgement) -> Iterator[tuple[Report, Span]]:
    """A report may have been moved from a library to the call that leads there."""
    result = judgement.result
    spans = (span for each in result.diagnostics for span in (each.span, *each.calls))
    at = {Place.of(span, result.sources.get(span.path)): span for span in spans}
    for report in judgement.causes:
        place = report.place
        yield report, at.get(place) or Span(place.path, place.line, place.column - 1, place.line, place.column - 1)


def _mark(parts: list[Part], blamed: Collection[Span], harmed: Collection[Node]) -> None:
    for part in parts:
        part.is_blamed = part.kind in (Kind.CUT, Kind.OPERATION) and part.span in blamed
        part.is_victim = any(node in harmed for node in part.gradients)


def _drawing(parts: list[Part], known: Collection[Node], history: History, places: Places) -> dict[str, Any]:
    drawn = {node for part in parts for node in part.gradients}
    omitted = (node.layer for node in known if node.layer and node.origin is Origin.LEAF and node not in drawn)
    roots = nest(parts, partial={holder for layer in omitted for holder in layer.lineage})
    numbers = {part: index for index, part in enumerate(each for root in roots for each in root.walk())}

    def describe(part: Part) -> dict[str, Any]:
        norms = [each.norm for each in part.gradients.values() if each.norm is not None]
        return {
            "kind": part.kind.value,
            "name": part.name,
            "detail": part.detail,
            "place": places.number(part.span),
            "children": [numbers[child] for child in part.children],
            "sources": [numbers[source] for source in part.sources],
            "states": Counter(each.state.value for each in part.gradients.values()),
            "norm": number(math.hypot(*norms) if norms else None),
            "series": history.of(part.gradients),
            "blamed": part.is_blamed,
            "victim": part.is_victim,
            "open": part.is_open,
        }

    described = [describe(part) for part in numbers]
    return {"parts": described, "roots": [numbers[r] for r in roots], "places": places.as_json(), **history.as_json()}
