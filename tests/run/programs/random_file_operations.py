"""`random_file_operations.py TREES`: changes each numbered folder at random, and prints all that it can see of that."""

import glob
import gzip
import io
import os
import random
import shutil
import sqlite3
import sys
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path

NAMES = [
    "a.pt",
    "b.txt",
    "c",
    "d",
    "d/a.pt",
    "d/e",
    "d/e/b.txt",
    "d/link",
    "link",
    "link/a.pt",
    "new",
    "new/c",
    "d/../c",
]
OPERATIONS_A_TREE = 40


def write(path, mode, data, opener=open):
    with opener(path, mode) as file:
        file.write(data)


def through_descriptor(path, flags):
    descriptor = os.open(path, os.O_WRONLY | flags)
    os.write(descriptor, b"raw")
    os.close(descriptor)


def replace_atomically(path, _):
    with tempfile.NamedTemporaryFile(dir=os.path.dirname(path) or ".", delete=False) as file:
        file.write(b"atomic")
    try:
        os.replace(file.name, path)
    except OSError:
        os.remove(file.name)
        raise


def bring_from_temporary_folder(path, _):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "made").write_bytes(b"temporary")
        shutil.move(os.path.join(folder, "made"), path)


def zip_and_unzip(path, other):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo("b.txt"), "zipped")
    with zipfile.ZipFile(path) as archive:
        archive.extractall(other)


def tar(path, _):
    with tarfile.open(path, "w") as archive:
        archive.addfile(tarfile.TarInfo("empty"), io.BytesIO())


def count_in_database(*_):
    database = sqlite3.connect("counts.db")
    with database:
        database.execute("create table if not exists counts (n)")
        database.execute("insert into counts values (1)")
    count = database.execute("select count(*) from counts").fetchone()
    database.close()
    return count


def write_from_inside(path, _):
    start = os.getcwd()
    os.chdir(path)
    try:
        write("a.pt", "ab", b"inside")
        return os.path.relpath(os.getcwd(), start), sorted(os.listdir())
    finally:
        os.chdir(start)


def remove_by_descriptor(path, _):
    descriptor = os.open(os.path.dirname(path) or ".", os.O_RDONLY)
    try:
        os.unlink(os.path.basename(path), dir_fd=descriptor)
    finally:
        os.close(descriptor)


def copy_tree(path, other):
    if not os.path.realpath(other).startswith(os.path.realpath(path)):
        shutil.copytree(path, other, symlinks=True)


OPERATIONS = [
    lambda path, _: write(path, "w", "text"),
    lambda path, _: write(path, "a", "more"),
    lambda path, _: write(path, "x", "first"),
    lambda path, _: write(path, "r+b", b"R"),
    lambda path, _: write(path, "wb", b"zipped", lambda *given: gzip.GzipFile(*given, mtime=0)),
    lambda path, _: Path(path).write_bytes(b"bytes"),
    lambda path, _: Path(path).touch(),
    lambda path, _: through_descriptor(path, os.O_TRUNC),
    lambda path, _: through_descriptor(path, os.O_CREAT | os.O_APPEND),
    lambda path, _: os.truncate(path, 2),
    lambda path, _: os.remove(path),
    lambda path, _: os.mkdir(path),
    lambda path, _: os.makedirs(path, exist_ok=True),
    lambda path, _: os.rmdir(path),
    lambda path, _: shutil.rmtree(path),
    lambda path, other: os.symlink(os.path.basename(other), path),
    lambda path, other: Path(path).rename(other),
    lambda path, _: sorted(glob.glob(f"{path}/*")),
    lambda path, _: sorted(map(str, Path(path).glob("*"))),
    lambda path, _: (os.path.exists(path), os.path.isdir(path), os.path.islink(path), os.access(path, os.R_OK)),
    lambda path, _: os.path.relpath(os.path.realpath(path)),
    lambda path, _: os.path.relpath(os.path.realpath(os.path.abspath(path), strict=True)),
    os.rename,
    os.replace,
    shutil.copy,
    shutil.copy2,
    copy_tree,
    replace_atomically,
    bring_from_temporary_folder,
    zip_and_unzip,
    tar,
    count_in_database,
    write_from_inside,
    remove_by_descriptor,
]


def contents():
    for folder, subfolders, files in os.walk("."):
        for path in (Path(folder, name) for name in subfolders + files if name != "counts.db"):
            yield str(path), os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes()[:40]


for seed in range(int(sys.argv[1])):
    choose = random.Random(seed).choice
    os.chdir(f"trees/{seed}")
    for _ in range(OPERATIONS_A_TREE):
        number, path, other = choose(range(len(OPERATIONS))), choose(NAMES), choose(NAMES)
        try:
            result = OPERATIONS[number](path, other)
        except OSError as error:
            result = type(error).__name__
        print(seed, number, path, other, result, zlib.crc32(repr(sorted(contents())).encode()))
    os.chdir("../..")
