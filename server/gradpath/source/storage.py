"""Files as they are saved: reading their bytes as text, and writing a changed text back."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
import stat
from dataclasses import dataclass

from gradpath.source import notebook
from gradpath.source.file import Content
from gradpath.source.lines import split_lines

LARGEST_SOURCE = 5_000_000
"""The largest file to check, in characters of code. A parsed file takes about fifty times its size in memory."""
LARGEST_NOTEBOOK = 500_000_000
"""The largest notebook to read, in bytes, outputs included."""

CHANGED = "the file changed while it was being checked"

_CODING_LINE = re.compile(rb"(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)")
_BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class FileError(Exception):
    """A file cannot be read or written. The message says why, and leaves naming the file to the caller."""


@dataclass(frozen=True)
class StoredFile:
    data: bytes
    mark: bytes
    encoding: str
    text: str
    """The whole file: for a notebook, its JSON."""
    content: Content

    @classmethod
    def decode(cls, data: bytes, is_notebook: bool) -> StoredFile:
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
        return cls(data, mark, encoding, text, content)

    def encode(self, content: Content) -> bytes:
        """The file's bytes with this content in place of its own."""
        text = content if isinstance(content, str) else notebook.write_cells(self.text, content)
        try:
            if self.mark + self.text.encode(self.encoding, "surrogateescape") == self.data:
                return self.mark + text.encode(self.encoding, "surrogateescape")
            # Some encodings spell a character in two ways, so the lines that stay keep their own bytes.
            spelling = dict(zip(split_lines(self.text), self.data.splitlines(keepends=True), strict=True))
            return b"".join(spelling.get(line) or line.encode(self.encoding) for line in split_lines(text))
        except ValueError as error:
            raise FileError(f"the fixed text cannot be saved as {self.encoding}") from error


def is_notebook(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def code_length(content: Content) -> int:
    return len(content) if isinstance(content, str) else sum(map(len, content))


def refuse_if_too_large(content: Content) -> None:
    if code_length(content) > LARGEST_SOURCE:
        raise FileError(f"too large to check: the limit is {LARGEST_SOURCE:,} characters of code")


def refuse_if_read_only(path: str) -> None:
    """Raise `FileError` for a read-only file. Renaming over one needs no permission on it, so this must be asked."""
    if os.path.exists(path) and not (os.stat(path).st_mode & 0o222 and os.access(path, os.W_OK)):
        raise FileError("the file is read-only")


def read_bytes(path: str) -> bytes:
    limit = LARGEST_NOTEBOOK if is_notebook(path) else 4 * LARGEST_SOURCE
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise FileError("not a regular file")
        if status.st_size > limit:
            raise FileError(f"too large to check: the limit is {limit:,} bytes")
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise FileError(error.strerror or str(error)) from error


def load(path: str) -> StoredFile:
    return StoredFile.decode(read_bytes(path), is_notebook(path))


def write_atomically(path: str, data: bytes, expected: bytes | None = None) -> None:
    """Replace the file behind any symbolic link, keeping its permissions, unless it no longer holds `expected`."""
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".gradpath-{os.urandom(6).hex()}.tmp")
    try:
        refuse_if_read_only(target)
        status = os.stat(target) if os.path.exists(target) else None
        with open(temporary, "xb") as file:
            if status:
                _copy_permissions(status, temporary)
            file.write(data)
            if expected is not None:
                file.flush()
                os.fsync(file.fileno())
        if expected is not None and read_bytes(target) != expected:
            raise FileError(CHANGED)
        os.replace(temporary, target)
    except OSError as error:
        raise FileError(error.strerror or str(error)) from error
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)


def _copy_permissions(status: os.stat_result, path: str) -> None:
    if hasattr(os, "chown"):
        with contextlib.suppress(OSError):
            os.chown(path, status.st_uid, status.st_gid)
    os.chmod(path, stat.S_IMODE(status.st_mode))


def _codec(declared: str) -> str:
    # Python accepts Emacs's suffixes, as in `utf-8-unix`.
    name = re.sub(r"-(?:unix|dos|mac|sig)$", "", declared.lower())
    try:
        return codecs.lookup(name).name
    except LookupError as error:
        raise FileError(f"its coding line names an unknown encoding, {declared!r}") from error
