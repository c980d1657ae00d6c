"""One table serves every version of torch. Where two differ it keeps the claim that cannot raise a false alarm."""

from __future__ import annotations

from typing import Any

Row = dict[str, Any]

_MILDEST_FIRST = ("differentiable", "metadata", "fresh", "zero", "no-derivative", "python", "cut")
_ACCUSING = ("pure", "saves_inputs", "saves_others", "saves_result")


def merge(known: Row, measured: Row) -> Row:
    """The result is `known` itself, unless this torch contradicts it or is the first that could be measured."""
    if measured.get("result") == "other":  # It was removed, or needs other hardware.
        return known
    if known.get("result") == "other":
        return measured
    if known.get("result") != measured.get("result"):
        return min(known, measured, key=lambda row: _MILDEST_FIRST.index(row["result"]))
    row = {field: value for field, value in known.items() if field not in _ACCUSING or measured.get(field)}
    if inert := [name for name in row.pop("inert", ()) if name in measured.get("inert", ())]:
        row["inert"] = inert
    if len(row.get("outputs", ())) == len(measured.get("outputs", ())) > 0:
        pairs = zip(row["outputs"], measured["outputs"], strict=True)
        row["outputs"] = [theirs if theirs[1] == "differentiable" else ours for ours, theirs in pairs]
    return {field: row[field] for field in known if field in row}
