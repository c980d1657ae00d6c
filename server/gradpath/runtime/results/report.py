"""A result as the JSON object of the public interface."""

from __future__ import annotations

import math
from typing import Any

from gradpath.check.reports import Place, Report, display_path
from gradpath.runtime.results.judgement import Judgement
from gradpath.runtime.results.result import LayerResult, TensorResult
from gradpath_rules.span import Span


def as_json(judgement: Judgement) -> dict[str, Any]:
    result, reports = judgement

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
        "verdict": judgement.verdict.value,
        "causes": [_cause(report) for report in judgement.causes],
        "status": result.status.value,
        "device": result.device,
        "seconds": round(result.seconds, 3),
        "steps": result.steps,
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
                "since": t.since,
                "optimizer": t.optimizer,
                "moved": t.has_moved,
            }
            for t in result.tensors
        ],
        "layers": [common(layer) | {"kind": layer.kind} for layer in result.layers],
    }


def _cause(report: Report) -> dict[str, Any]:
    place = report.place
    return {
        "code": report.code,
        "message": report.message,
        "path": display_path(place.path),
        "cell": place.cell,
        "line": place.line,
        "column": place.column,
        "victims": list(report.victims),
        "repair": report.fixes[0].title if report.fixes else report.repair,
    }
