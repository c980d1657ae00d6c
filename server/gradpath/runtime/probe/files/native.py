"""Native code opens files unseen. So each function that takes a path is handed the one that the overlay chooses."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from ..imports import ImportWatcher
from ..patches import Original
from .redirection import Redirection

READ = os.O_RDONLY
UPDATE = os.O_RDWR | os.O_CREAT
WRITE = UPDATE | os.O_TRUNC


class Argument(NamedTuple):
    position: int
    keyword: str

    def get(self, args: tuple[Any, ...], kwargs: dict[str, Any], default: object = None) -> Any:
        return args[self.position] if len(args) > self.position else kwargs.get(self.keyword, default)

    def replace(self, value: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        if len(args) > self.position:
            return (*args[: self.position], value, *args[self.position + 1 :]), kwargs
        return args, {**kwargs, self.keyword: value}


class _Function(NamedTuple):
    name: str
    path: Argument
    flags: int | Callable[[tuple[Any, ...], dict[str, Any]], int]
    companions: tuple[str, ...] = ()
    """The suffixes of the other files that it opens beside the one that it is given."""


def _by_mode(position: int, keyword: str, default: object, modes: dict[object, int]) -> Callable[[Any, Any], int]:
    return lambda args, kwargs: modes.get(Argument(position, keyword).get(args, kwargs, default), UPDATE)


_SHARED = _by_mode(1, "shared", False, {False: READ, None: READ})
_DBM = _by_mode(1, "flags", "r", {"r": READ})
_FUNCTIONS = {
    "torch": [
        _Function("_C.PyTorchFileWriter.__init__", Argument(1, "file_name"), WRITE),
        _Function("_C.PyTorchFileReader.__init__", Argument(1, "file_name"), READ),
        _Function("_C.ScriptModule.save", Argument(1, "filename"), WRITE),
        _Function("_C.ScriptModule._save_for_mobile", Argument(1, "filename"), WRITE),
        _Function("_C.ScriptFunction.save", Argument(1, "filename"), WRITE),
        _Function("_C._save_jit_module", Argument(1, "filename"), WRITE),
        _Function("_C._save_mobile_module", Argument(1, "filename"), WRITE),
        _Function("_C._load_for_lite_interpreter", Argument(0, "filename"), READ),
        _Function("_C.import_ir_module", Argument(1, "filename"), READ),
        _Function("_C._autograd._ProfilerResult.save", Argument(1, "path"), WRITE),
        _Function("_C._distributed_c10d.FileStore.__init__", Argument(1, "file_name"), UPDATE),
        _Function("from_file", Argument(0, "filename"), _SHARED),
        _Function("UntypedStorage.from_file", Argument(0, "filename"), _SHARED),
    ],
    "torchvision.io.image": [
        _Function("read_file", Argument(0, "path"), READ),
        _Function("write_file", Argument(0, "filename"), WRITE),
    ],
    "safetensors": [
        _Function("serialize_file", Argument(1, "filename"), WRITE),
        _Function("safe_open", Argument(0, "filename"), READ),
    ],
    "tokenizers": [
        _Function("Tokenizer.save", Argument(1, "path"), WRITE),
        _Function("Tokenizer.from_file", Argument(0, "path"), READ),
    ],
    "h5py": [_Function("File.__init__", Argument(1, "name"), _by_mode(2, "mode", "r", {"r": READ, "w": WRITE}))],
    "cv2": [
        _Function("imread", Argument(0, "filename"), READ),
        _Function("imwrite", Argument(0, "filename"), WRITE),
    ],
    "pyarrow": [
        _Function("memory_map", Argument(0, "path"), _by_mode(1, "mode", "r", {"r": READ, "rb": READ})),
    ],
    "pyarrow.parquet.core": [
        _Function("ParquetWriter.__init__", Argument(1, "where"), WRITE),
        _Function("ParquetFile.__init__", Argument(1, "source"), READ),
        _Function("read_table", Argument(0, "source"), READ),
    ],
    "dbm.gnu": [_Function("open", Argument(0, "filename"), _DBM)],
    "dbm.ndbm": [_Function("open", Argument(0, "filename"), _DBM, (".db", ".dir", ".pag"))],
}


def redirect_native_code(redirection: Redirection, imports: ImportWatcher) -> None:
    for name, functions in _FUNCTIONS.items():
        imports.after(name, functools.partial(_cover, redirection, functions))


def _cover(redirection: Redirection, functions: list[_Function], module: ModuleType) -> None:
    for function in functions:
        *owners, name = function.name.split(".")
        with contextlib.suppress(AttributeError, TypeError):  # A function that this version lacks writes nothing.
            around = functools.partial(_call, redirection, function)
            redirection.patches.wrap(functools.reduce(getattr, owners, module), name, around)


def _call(redirection: Redirection, function: _Function, original: Original, /, *args: Any, **kwargs: Any) -> Any:
    path = function.path.get(args, kwargs)
    if isinstance(path, (str, bytes, os.PathLike)) and "://" not in os.fsdecode(path):
        flags = function.flags if isinstance(function.flags, int) else function.flags(args, kwargs)
        args, kwargs = function.path.replace(redirect(redirection, path, flags, function.companions), args, kwargs)
    return original(*args, **kwargs)


def redirect(redirection: Redirection, path: Any, flags: int, companions: tuple[str, ...] = ()) -> Any:
    """A path for native code. It is the very one given, where that leads to the same file."""
    if redirection.is_suspended:
        return path
    with redirection.suspended():
        try:
            chosen = redirection.for_opening(path, flags)
        except OSError:
            if os.path.lexists(path) or os.path.isdir(os.path.dirname(path)):
                raise
            return path  # The library has its own way to fail.
        for suffix in companions:
            companion = redirection.for_opening(os.fsdecode(path) + suffix, flags & ~os.O_CREAT)
            chosen = companion.removesuffix(suffix) if os.path.exists(companion) and flags == READ else chosen
        return path if chosen == os.path.realpath(path) else chosen
