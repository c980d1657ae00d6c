"""Writes rows as a JSON object with one entry a line, leaving out fields that have their default."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import fields
from enum import Enum

from gradpath.semantics.operators import LayerKind, Operator

from .merging import Row


def as_rows(measured: Iterable[Operator | LayerKind]) -> dict[str, Row]:
    rows: dict[str, Row] = json.loads(json.dumps({each.name: _stated(each) for each in measured}, default=_plain))
    return rows


def table_text(rows: dict[str, Row]) -> str:
    return "{\n" + ",\n".join(sorted(f"{json.dumps(name)}: {json.dumps(row)}" for name, row in rows.items())) + "\n}\n"


def _stated(row: Operator | LayerKind) -> Row:
    return {
        field.name: value
        for field in fields(row)
        if field.name != "name" and (value := getattr(row, field.name)) != field.default
    }


def _plain(value: Enum | frozenset[str]) -> object:
    return value.value if isinstance(value, Enum) else sorted(value)
