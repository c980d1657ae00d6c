"""What one file's text says: whom it imports, whether it is a script, and whether it trains."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache

from gradpath.project import Project
from gradpath.source.lexical import bare_code
from gradpath_rules import guesses

_FROM = re.compile(r"from(?<!\wfrom)[ \t]+(\.*)[ \t]*([\w.]*)[ \t]+import[ \t]*(\([^)]*\)|(?:\\\s+|[\w, \t*])+)")
_IMPORT = re.compile(r"^(?:.*[:;])?[ \t]*import[ \t]+([\w., \t]+)", re.MULTILINE)
_DEFINED = re.compile(r"\n(?:class|def) +(\w+)")
_BASES = re.compile(r"\nclass \w+\(([^)]*)")
_ACTS = re.compile(r"\n(?:if __name__|for |while |with |[\w.]+\(|\w+ *= *[\w.]*parse_args)")
"""It starts with a line's end and not with `^`, since a literal is searched for many times faster."""
_LOADS_BY_NAME = re.compile(r"import_module|__import__|instantiate\(|spec_from_file|\blocate\(")


class Summary:
    """Each part is worked out when it is first needed. It shares the catalogue's text, and keeps no copy."""

    def __init__(self, utf8: bytes) -> None:
        self.utf8 = utf8

    @property
    def _text(self) -> str:
        return self.utf8.decode(errors="surrogatepass")

    @property
    def _code(self) -> str:
        return _bare(self.utf8)

    @cached_property
    def imports(self) -> tuple[tuple[str, int], ...]:
        """The modules that it may import, each with its number of leading dots."""
        return tuple(dict.fromkeys(_imports_in(self._code)))

    @cached_property
    def defined(self) -> frozenset[str]:
        return frozenset(_DEFINED.findall(f"\n{self._code}"))

    @cached_property
    def bases(self) -> frozenset[str]:
        """The names that its classes inherit from, but for those that every project uses."""
        names = (name for bases in _BASES.findall(self._text) for name in re.findall(r"\w+", bases))
        return frozenset(names) - {"torch", "nn", "Module", "object"}

    @cached_property
    def public(self) -> frozenset[str]:
        return frozenset(name for name in self.defined if not name.startswith("_"))

    def uses_any(self, names: frozenset[str]) -> bool:
        """Returns whether its code has one of these names, which it does not define itself."""
        mentioned = (name for name in names if name.encode() in self.utf8 and name not in self.defined)
        # The pattern starts with the name, since a literal is searched for many times faster.
        return any(re.search(rf"{name}\b(?<!\w{name})", self._code) for name in mentioned)

    @cached_property
    def is_script(self) -> bool:
        """A library's module often ends in calls such as `register(...)`, which make no program of it."""
        text = self._text
        is_library = "\nfrom ." in f"\n{text}" and "__main__" not in text and not self.trains
        return not is_library and acts_at_top_level(text)

    @cached_property
    def trains(self) -> bool:
        return trains(self._text)

    @cached_property
    def loads_by_name(self) -> bool:
        """It may import a module that no import statement names."""
        return _LOADS_BY_NAME.search(self._code) is not None


def summary_of(project: Project, path: str) -> Summary:
    """The summary of the file's present text. It is kept until that changes."""
    known: dict[str, Summary] = project.memo.setdefault(__name__, {})
    utf8 = project.utf8_of(path)
    if path not in known or known[path].utf8 != utf8:
        known[path] = Summary(utf8)
    return known[path]


def acts_at_top_level(text: str) -> bool:
    """Returns whether the top level does something besides defining names."""
    return _ACTS.search(f"\n{text}") is not None and _ACTS.search(f"\n{bare_code(text)}") is not None


def trains(text: str) -> bool:
    """Returns whether the code, outside its comments and strings, takes part in training."""
    patterns = [pattern for pattern in guesses.TRAINING_CODE if pattern.search(text)]
    code = bare_code(text) if patterns else ""
    return any(pattern.search(code) for pattern in patterns)


@lru_cache(maxsize=64)
def _bare(utf8: bytes) -> str:
    return bare_code(utf8.decode(errors="surrogatepass"))


def _imports_in(code: str) -> Iterator[tuple[str, int]]:
    for dots, module, names in _FROM.findall(code):
        yield module, len(dots)
        for name in _first_words(names.strip("()").replace("\\", " ")):
            if name != "*":
                yield (f"{module}.{name}" if module else name), len(dots)
    for names in _IMPORT.findall("\n".join(line for line in code.split("\n") if "import" in line)):
        for name in _first_words(names):
            yield name.partition(".")[0], 0
            yield name, 0


def _first_words(listing: str) -> list[str]:
    return [entry.split()[0] for entry in listing.split(",") if entry.strip()]
