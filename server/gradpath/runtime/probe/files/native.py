"""Native code opens files unseen. So each function that takes a path is handed the one that the overlay chooses."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from ..imports import ImportWatcher
from ..patches import Around, Original
from .redirection import Redirection

READ = os.O_RDONLY
UPDATE = os.O_RDWR | os.O_CREAT
WRITE = UPDATE | os.O_TRUNC
FILL = -1
"""The path is a folder, into which the function writes files."""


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


_SUBCLASSABLE = 1 << 10  # Py_TPFLAGS_BASETYPE
_SHARED = _by_mode(1, "shared", False, {False: READ, None: READ})
_ARROW = _by_mode(1, "mode", "r", {"r": READ, "rb": READ, "w": WRITE, "wb": WRITE})
_DBM = _by_mode(1, "flags", "r", {"r": READ})
_POLARS_FORMATS = ("csv", "parquet", "ipc", "ipc_stream", "json", "ndjson", "avro")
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
        _Function("Tokenizer.train", Argument(1, "files"), READ),
        _Function("models.Model.save", Argument(1, "folder"), FILL),
        _Function("Tokenizer.from_file", Argument(0, "path"), READ),
    ],
    "h5py": [_Function("File.__init__", Argument(1, "name"), _by_mode(2, "mode", "r", {"r": READ, "w": WRITE}))],
    "cv2": [
        _Function("imread", Argument(0, "filename"), READ),
        _Function("imwrite", Argument(0, "filename"), WRITE),
    ],
    "pyarrow": [
        _Function("OSFile", Argument(0, "path"), _ARROW),
        _Function("memory_map", Argument(0, "path"), _ARROW),
        _Function("create_memory_map", Argument(0, "path"), WRITE),
        _Function("input_stream", Argument(0, "source"), READ),
        _Function("output_stream", Argument(0, "source"), WRITE),
    ],
    "pyarrow.ipc": [
        _Function("RecordBatchFileWriter.__init__", Argument(1, "sink"), WRITE),
        _Function("RecordBatchStreamWriter.__init__", Argument(1, "sink"), WRITE),
        _Function("RecordBatchFileReader.__init__", Argument(1, "source"), READ),
        _Function("RecordBatchStreamReader.__init__", Argument(1, "source"), READ),
    ],
    "pyarrow.parquet.core": [
        _Function("ParquetWriter.__init__", Argument(1, "where"), WRITE),
        _Function("ParquetFile.__init__", Argument(1, "source"), READ),
        _Function("read_table", Argument(0, "source"), READ),
    ],
    "pyarrow.dataset": [
        _Function("write_dataset", Argument(1, "base_dir"), FILL),
        _Function("dataset", Argument(0, "source"), READ),
    ],
    "pyarrow.feather": [
        _Function("write_feather", Argument(1, "dest"), WRITE),
        _Function("read_table", Argument(0, "source"), READ),
    ],
    "pyarrow.csv": [
        _Function("write_csv", Argument(1, "output_file"), WRITE),
        _Function("read_csv", Argument(0, "input_file"), READ),
    ],
    "pyarrow.orc": [
        _Function("ORCWriter.__init__", Argument(1, "where"), WRITE),
        _Function("ORCFile.__init__", Argument(1, "source"), READ),
    ],
    "polars": [
        *(_Function(f"DataFrame.write_{kind}", Argument(1, "file"), WRITE) for kind in _POLARS_FORMATS),
        *(_Function(f"LazyFrame.sink_{kind}", Argument(1, "path"), WRITE) for kind in _POLARS_FORMATS),
        *(
            _Function(f"{verb}_{kind}", Argument(0, "source"), READ)
            for verb in ("read", "scan")
            for kind in _POLARS_FORMATS
        ),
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
            owner = functools.reduce(getattr, owners, module)
            if isinstance(kind := getattr(owner, name), type) and kind.__flags__ & _SUBCLASSABLE:
                redirection.patches.assign(owner, name, _subclass(kind, around))
            else:
                redirection.patches.wrap(owner, name, around)


def _subclass(kind: Any, around: Around) -> type:
    """A compiled class cannot be changed, and opens its file in `__new__`."""

    def new(own: type, /, *args: Any, **kwargs: Any) -> Any:
        return around(functools.partial(kind.__new__, own), *args, **kwargs)

    return type(kind.__name__, (kind,), {"__new__": new, "__module__": kind.__module__})


def _call(redirection: Redirection, function: _Function, original: Original, /, *args: Any, **kwargs: Any) -> Any:
    given = function.path.get(args, kwargs)
    flags = function.flags if isinstance(function.flags, int) else function.flags(args, kwargs)

    def located(path: object) -> object:
        is_local = isinstance(path, (str, bytes, os.PathLike)) and "://" not in os.fsdecode(path)
        return redirect(redirection, path, flags, function.companions) if is_local else path

    if (chosen := list(map(located, given)) if type(given) is list else located(given)) is not given:
        args, kwargs = function.path.replace(chosen, args, kwargs)
    return original(*args, **kwargs)


def redirect(redirection: Redirection, path: Any, flags: int, companions: tuple[str, ...] = ()) -> Any:
    """A path for native code. It is the very one given, where that leads to the same file."""
    if redirection.is_suspended:
        return path
    with redirection.suspended():
        wanted = os.path.expanduser(path)
        if flags == FILL:
            return redirection.for_filling(wanted)
        try:
            was_held = (entry := redirection.find(wanted)) is not None and entry.is_held
            chosen = redirection.for_opening(wanted, flags)
        except OSError:
            if os.path.lexists(wanted) or os.path.isdir(os.path.dirname(wanted)):
                raise
            return path  # The library has its own way to fail.
        # Native code removes its companions unseen, so a second copy would bring a stale one back.
        for suffix in () if was_held else companions:
            companion = redirection.for_opening(os.fsdecode(wanted) + suffix, flags & ~os.O_CREAT)
            chosen = companion.removesuffix(suffix) if os.path.exists(companion) and flags == READ else chosen
        return path if chosen == os.path.realpath(wanted) else chosen
