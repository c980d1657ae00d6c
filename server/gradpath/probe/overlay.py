"""Keeps a run from overwriting the user's files: it writes to copies in a scratch folder, and reads them back.

This is a courtesy, not a sandbox. Only the functions wrapped here are redirected.
"""

from __future__ import annotations

import builtins
import contextlib
import errno
import io
import os
import pathlib
import shutil
import sys
from collections.abc import Callable
from typing import Any

import torch

from .channel import Channel
from .import_hooks import after_import
from .patching import wrap

Original = Callable[..., Any]

_CHECKPOINTS = (".pt", ".pth", ".pth.tar", ".ckpt", ".safetensors", ".bin")
_SYSTEM_FOLDERS = ("/dev/", "/proc/", "/sys/")
_CAPABILITIES = (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids)


class Overlay:
    def __init__(self, scratch: str, channel: Channel) -> None:
        self._scratch = os.path.realpath(scratch)
        self._channel = channel
        self._copies: dict[str, str] = {}
        """By the real path that each stands for. A copy that does not exist stands for a deleted file."""
        self._created: set[str] = set()
        self._removed_folders: set[str] = set()
        self._stat = os.stat

    def install(self) -> None:
        builtins.open = wrap(io, "open", self._open)
        wrappers: dict[str, Original] = {
            "stat": self._read,
            "chmod": self._read,
            "utime": self._read,
            "open": self._open_descriptor,
            "mkdir": self._mkdir,
        }
        wrappers |= {"remove": self._remove, "unlink": self._remove, "rename": self._rename, "replace": self._rename}
        accessor = getattr(pathlib, "_NormalAccessor", None)  # Python 3.10's pathlib keeps its own references.
        for name, around in wrappers.items():
            original, wrapper = getattr(os, name), wrap(os, name, around)
            for capability in _CAPABILITIES:
                if original in capability:
                    capability.add(wrapper)
            if hasattr(accessor, name):
                setattr(accessor, name, staticmethod(wrapper))
        if accessor:
            accessor.open = staticmethod(io.open)
        wrap(shutil, "rmtree", self._remove_tree)
        for owner in (torch, torch.serialization):
            wrap(owner, "save", self._redirecting("f", 1, self._for_checkpoint))
        wrap(torch, "load", self._redirecting("f", 0, self._for_reading))
        wrap(torch.jit, "load", self._redirecting("f", 0, self._for_reading))
        for script in (torch.jit._script.RecursiveScriptModule, torch.jit._trace.TopLevelTracedModule):
            if "save" in vars(script):
                wrap(script, "save", self._redirecting("f", 1, self._for_checkpoint))
        after_import("safetensors", self._cover_safetensors)

    def _cover_safetensors(self) -> None:
        """Its submodules take these two from the package, for every framework."""
        package = sys.modules["safetensors"]
        wrap(package, "serialize_file", self._redirecting("filename", 1, self._for_checkpoint))
        wrap(package, "safe_open", self._redirecting("filename", 0, self._for_reading))

    def _redirecting(self, keyword: str, position: int, redirect: Callable[[Any], Any]) -> Callable[..., Any]:
        def around(original: Original, *args: Any, **kwargs: Any) -> Any:
            if len(args) > position:
                args = (*args[:position], redirect(args[position]), *args[position + 1 :])
            elif keyword in kwargs:
                kwargs[keyword] = redirect(kwargs[keyword])
            return original(*args, **kwargs)

        return around

    def _open(self, original: Original, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if not set(mode) & set("wax+"):
            return original(self._for_reading(file), mode, *args, **kwargs)
        path = self._resolve(file)
        if path and path not in self._copies and "w" not in mode and self._is_the_users(path):
            return original(self._copy(path), mode, *args, **kwargs)
        return original(self._for_writing(file), mode, *args, **kwargs)

    def _open_descriptor(self, original: Original, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
        """Mostly `tempfile`, whose files are the run's own."""
        real = None if kwargs.get("dir_fd") else self._resolve(path)
        if real and flags & os.O_CREAT and not os.path.lexists(real):
            self._created.add(real)
        return original(path, flags, *args, **kwargs)

    def _remove_tree(self, original: Original, path: Any, *args: Any, **kwargs: Any) -> None:
        """Scripts often clear their output folder first. It only seems to go."""
        root = None if kwargs.get("dir_fd") else self._resolve(path)
        walk = list(os.walk(root)) if root else []
        files = [os.path.join(folder, name) for folder, _, names in walk for name in names]
        if not any(map(self._is_the_users, files)):
            original(path, *args, **kwargs)
            return
        self._removed_folders.update(folder for folder, _, _ in walk)
        for file in files:
            with contextlib.suppress(FileNotFoundError):
                os.remove(file)

    def _mkdir(self, original: Original, path: Any, *args: Any, **kwargs: Any) -> None:
        if (real := self._resolve(path)) in self._removed_folders:
            self._removed_folders.remove(real)
        else:
            original(path, *args, **kwargs)

    def _read(self, original: Original, path: Any, *args: Any, **kwargs: Any) -> Any:
        # `realpath` calls `lstat`, which is left alone, so this does not recurse.
        return original(path if kwargs.get("dir_fd") else self._for_reading(path), *args, **kwargs)

    def _remove(self, original: Original, path: Any, **kwargs: Any) -> None:
        real = None if kwargs.get("dir_fd") else self._resolve(path)
        if real and real not in self._copies and self._is_the_users(real):
            self._stand_in(real)
        else:
            original(self._copies.get(real or "", path), **kwargs)

    def _rename(self, original: Original, src: Any, dst: Any, **kwargs: Any) -> None:
        source, target = self._resolve(src), self._resolve(dst)
        if any(kwargs.values()) or not source or not target or os.path.isdir(source):
            original(src, dst, **kwargs)
            return
        if source not in self._copies and self._is_the_users(source):
            self._copy(source)
        if source in self._copies:
            original(self._copies[source], self._stand_in(target))
        elif (destination := self._for_writing(dst)) is dst:
            original(src, dst)
        else:
            shutil.move(source, destination)  # The scratch folder may be on another file system.

    def _for_reading(self, file: Any) -> Any:
        return self._copies.get(self._resolve(file) or "", file) if self._copies else file

    def _for_writing(self, file: Any) -> Any:
        path = self._resolve(file)
        if path is None:
            return file
        if path in self._copies or self._is_the_users(path):
            return self._stand_in(path)
        if path.endswith(_CHECKPOINTS) and path not in self._created and not _is_in_cache(path):
            return self._for_checkpoint(file)
        self._created.add(path)
        return file

    def _for_checkpoint(self, file: Any) -> Any:
        path = self._resolve(file)
        if path is None:
            return file
        if not os.path.isdir(os.path.dirname(path)):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(file))
        return self._stand_in(path)

    def _resolve(self, file: object) -> str | None:
        """None for a descriptor, a buffer, or a path that is never redirected."""
        if not isinstance(file, (str, bytes, os.PathLike)):
            return None
        path = os.path.realpath(os.fsdecode(file))
        return None if path.startswith((self._scratch, *_SYSTEM_FOLDERS)) else path

    def _is_the_users(self, path: str) -> bool:
        """An empty file has nothing to lose, and is how `mkstemp` and lock files begin."""
        if path in self._created or _is_in_cache(path):
            return False
        return os.path.isfile(path) and self._stat(path).st_size > 0 if path not in self._copies else True

    def _stand_in(self, path: str) -> str:
        if path not in self._copies:
            folder = os.path.join(self._scratch, f"{os.getpid()}-{len(self._copies)}")
            os.makedirs(folder)
            self._copies[path] = os.path.join(folder, os.path.basename(path))
            self._channel.send({"kind": "redirected", "path": path})
        return self._copies[path]

    def _copy(self, path: str) -> str:
        with io.FileIO(path) as source, io.FileIO(self._stand_in(path), "w") as copy:
            shutil.copyfileobj(source, copy)
        return self._copies[path]


def _is_in_cache(path: str) -> bool:
    """Downloads and compiled kernels must really be kept."""
    folders = os.path.dirname(path).split(os.sep)
    return any(
        folder in (".cache", "__pycache__", "Caches") or folder.startswith("torchinductor") for folder in folders
    )
