"""What the project's files say of each other, found without running them: imports, definitions and callers."""

from gradpath.index.callers import Callers
from gradpath.index.definitions import Definition, Index

__all__ = ["Callers", "Definition", "Index"]
