"""A result as the JSON object of the public interface."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from gradpath.check.reports import Place, Report, display_path
from gradpath.runtime.results.result import LayerResult, RunResult, TensorResult, Verdict
from gradpath_rules.diagnostic import Severity
from gradpath_rules.span import Span


def verdict_of(result: RunResult, reports: Sequence[Report]) -> Verdict:
    return result.verdict(any(report.severity is not Severity.HINT for report in reports))


def as_json(result: RunResult, reports: Sequence[Report]) -> dict[str, Any]:
    def location(span: Span) -> dict[str, Any]:
        place = Place.of(span, result.sources.get(span.path))
        return {"path": display_path(place.path), "cell": place.cell, "line": place.line, "column": place.column}

    def common(item: TensorResult | LayerResult) -> dict[str, Any]:
        finite = item.grad_norm is not None and math.isfinite(item.grad_norm)  # JSON has no NaN.
        return {
            "name": item.name,
            **location(item.span),
            "state": item.state.value,
            "grad_norm": item.grad_norm if finite else None,
            "cause": item.cause and location(item.cause),
        }

    return {
        "verdict": verdict_of(result, reports).value,
        "status": result.status.value,
        "device": result.device,
        "seconds": round(result.seconds, 3),
        "summary": result.summary,
        "arguments": result.arguments and result.arguments.value,
        "call": result.call,
        "notes": list(result.notes),
        "diagnostics": [report.as_json() for report in reports],
        "tensors": [
            common(t)
            | {
                "shape": t.shape,
                "dtype": t.dtype,
                "device": t.device,
                "grad_fn": t.grad_fn,
                "parameter": t.is_parameter,
                "ranks": {str(rank): state.value for rank, state in t.ranks} or None,
            }
            for t in result.tensors
        ],
        "layers": [common(layer) | {"kind": layer.kind} for layer in result.layers],
    }
