"""Ignite's engine, which calls one function for each batch."""

from typing import Any


class Engine:
    def __init__(self, process_function: Any) -> None:
        self.process_function = process_function

    def run(self, data: Any = None, *_: Any, **__: Any) -> None:
        for batch in data:
            self.process_function(self, batch)
