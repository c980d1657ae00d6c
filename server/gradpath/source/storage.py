"""Files as they are saved: their bytes as text and back, within the limits on size."""

from __future__ import annotations

import codecs
import io
import os
import re
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO, NamedTuple

from gradpath.source import notebook
from gradpath.source.file import Content
from gradpath.source.lines import split_lines
from gradpath.source.notebook_outputs import with_outputs, without_outputs

LARGEST_SOURCE = 5_000_000
"""The largest file to check, in characters of code."""
MOST_TOKENS = 400_000
"""The most words, symbols and line ends in a file. Parsing takes up to a kilobyte for each."""
LARGEST_NOTEBOOK = 500_000_000
"""The largest notebook to read, in bytes, outputs included."""
_LARGEST_WITHOUT_OUTPUTS = 50_000_000

WRITING = threading.RLock()
"""It is held while a temporary file exists. Whoever ends the process takes it first."""

_TOKEN = re.compile(r"\w+|[^ \t\r]")
_CODING_LINE = re.compile(rb"(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)")
_BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class FileError(Exception):
    """A file cannot be read or written. The message says why, and leaves naming the file to the caller."""


class DamageError(FileError):
    """A write failed half way, so the temporary file is the only whole copy, and stays."""


class Decoded(NamedTuple):
    mark: bytes
    encoding: str
    text: str
    """The file's text: for a notebook, its JSON without the outputs."""
    content: Content


@dataclass(frozen=True)
class StoredFile:
    """A file with all its bytes, as it must be held to be written back."""

    data: bytes
    decoded: Decoded

    @classmethod
    def decode(cls, data: bytes, is_notebook: bool) -> StoredFile:
        return cls(data, _decode(io.BytesIO(data), is_notebook))

    @classmethod
    def read(cls, path: str) -> StoredFile:
        with _opened(path) as file:
            return cls.decode(file.read(), is_notebook(path))

    @property
    def content(self) -> Content:
        return self.decoded.content

    def encode(self, content: Content) -> bytes:
        """The file's bytes with this content in place of its own."""
        mark, encoding, old, _ = self.decoded
        try:
            if not isinstance(content, str):
                emptied = mark + notebook.write_cells(old, content).encode(encoding, "surrogateescape")
                return with_outputs(emptied, self.data)
            if mark + old.encode(encoding, "surrogateescape") == self.data:
                return mark + content.encode(encoding, "surrogateescape")
            # Some encodings spell a character in two ways, so the lines that stay keep their own bytes.
            spelling = dict(zip(split_lines(old), self.data.splitlines(keepends=True), strict=True))
            return b"".join(spelling.get(line) or line.encode(encoding) for line in split_lines(content))
        except ValueError as error:
            raise FileError(f"the fixed text cannot be saved as {encoding}") from error


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def code_length(content: Content) -> int:
    return len(content) if isinstance(content, str) else sum(map(len, content))


def refuse_if_too_large(content: Content) -> None:
    if (length := code_length(content)) > LARGEST_SOURCE:
        raise FileError(f"too large to check: the limit is {LARGEST_SOURCE:,} characters of code")
    if length > MOST_TOKENS:
        tokens = _TOKEN.finditer(content if isinstance(content, str) else "\n".join(content))
        if any(islice(tokens, MOST_TOKENS, None)):
            raise FileError(f"too large to check: the limit is {MOST_TOKENS:,} words, symbols and line ends")


def load(path: str) -> Decoded:
    with _opened(path) as file:
        return _decode(file, is_notebook(path))


def write_atomically(path: str, data: bytes) -> None:
    """Write a file of gradpath's own. Those of the user go through `rewriting`."""
    with temporary_beside(path) as temporary:
        with open(temporary, "xb") as file:
            file.write(data)
        os.replace(temporary, path)


@contextmanager
def temporary_beside(path: str) -> Iterator[str]:
    """A free name in the file's folder, which is free again afterwards. An `OSError` becomes a `FileError`."""
    temporary = os.path.join(os.path.dirname(path), f".gradpath-{os.urandom(6).hex()}.tmp")
    with WRITING, _as_file_error():
        try:
            yield temporary
        finally:
            with suppress(OSError):
                if not isinstance(sys.exc_info()[1], DamageError):
                    os.unlink(temporary)


@contextmanager
def _as_file_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(error.strerror or str(error)) from error


@contextmanager
def _opened(path: str) -> Iterator[BinaryIO]:
    limit = LARGEST_NOTEBOOK if is_notebook(path) else 4 * LARGEST_SOURCE
    with _as_file_error():
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise FileError("not a regular file")
        if status.st_size > limit:
            raise FileError(f"too large to check: the limit is {limit:,} bytes")
        with open(path, "rb") as file:
            yield file


def _decode(file: BinaryIO, is_notebook: bool) -> Decoded:
    data = _all_but_outputs(file) if is_notebook else file.read()
    mark = next((mark for mark in _BYTE_ORDER_MARKS if data.startswith(mark)), b"")
    declared = None if is_notebook else _CODING_LINE.match(data)
    encoding = _BYTE_ORDER_MARKS.get(mark) or (_codec(declared[1].decode()) if declared else "utf-8")
    try:
        # Stray bytes, as in a comment saved in another encoding, are carried through unchanged.
        text = data[len(mark) :].decode(encoding, "surrogateescape")
    except (UnicodeError, LookupError) as error:
        raise FileError(f"not valid {encoding} text") from error
    if "\0" in text:
        raise FileError("not a text file: it holds null bytes")
    try:
        content = notebook.read_cells(text) if is_notebook else text
    except notebook.NotebookError as error:
        raise FileError(str(error)) from error
    refuse_if_too_large(content)
    return Decoded(mark, encoding, text, content)


def _all_but_outputs(file: BinaryIO) -> bytes:
    kept = io.BytesIO()
    for piece in without_outputs(file):
        kept.write(piece)
        if kept.tell() > _LARGEST_WITHOUT_OUTPUTS:
            raise FileError(f"too large to check: the limit is {_LARGEST_WITHOUT_OUTPUTS:,} bytes besides the outputs")
    return kept.getvalue()


def _codec(declared: str) -> str:
    # Python accepts Emacs's suffixes, as in `utf-8-unix`.
    name = re.sub(r"-(?:unix|dos|mac|sig)$", "", declared.lower())
    try:
        return codecs.lookup(name).name
    except LookupError as error:
        raise FileError(f"its coding line names an unknown encoding, {declared!r}") from error
