"""A benchmark's result."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass
class Table:
    title: str
    headings: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        lines = [self.headings, ["---"] * len(self.headings), *self.rows]
        return "\n".join([f"{self.title}\n", *(f"| {' | '.join(cells)} |" for cells in lines)])


def p95(times: Sequence[float]) -> float:
    return statistics.quantiles(times, n=20, method="inclusive")[-1]
