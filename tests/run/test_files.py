"""A run loses nothing of the user's, and leaves nothing half-made."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from gradpath.runtime import Listener
from support.running import HEADER, PYTHON, needs, run_file, run_program, snapshot, write

posix = pytest.mark.skipif(sys.platform == "win32", reason="uses symbolic links and descriptors of folders")

TREES = 40


def run_untouched(folder, program, **options):
    path = write(folder, "main.py", program, HEADER)
    before = snapshot(folder)
    ran = run_file(folder, path, **options)
    assert snapshot(folder) == before
    return ran


def precious(folder, *names):
    for name in names:
        write(folder, name, "precious")


def database(path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("create table counts (n)")
        connection.execute("insert into counts values (1)")


@posix
def test_random_operations_look_real_and_change_nothing(tmp_path):
    guarded, plain = tmp_path / "guarded", tmp_path / "plain"
    for tree in (guarded / "trees" / str(seed) for seed in range(TREES)):
        precious(tree, "a.pt", "b.txt", "d/a.pt", "d/e/b.txt")
        (tree / "link").symlink_to("d")
        (tree / "d/link").symlink_to("../a.pt")
        database(tree / "counts.db")
    program = shutil.copy(Path(__file__).parent / "programs/random_file_operations.py", guarded / "main.py")
    shutil.copytree(guarded, plain, symlinks=True)
    before = snapshot(guarded)
    ran = run_file(guarded, str(program), arguments=(str(TREES),))
    expected = subprocess.run([PYTHON, "main.py", str(TREES)], cwd=plain, capture_output=True, text=True, check=True)
    assert ran.output.splitlines() == expected.stdout.splitlines()
    after = snapshot(guarded)
    assert after == after | before != snapshot(plain)
    assert len(after) - len(before) <= 1  # Until the first file is held, a new log is really written.


def test_torch_and_numpy_write_to_the_scratch_folder(tmp_path):
    names = ["best.pt", "last.pt", "script.pt", "package.pt", "shared.bin", "a.npy", "a.npz", "raw", "map", "x.bz2"]
    precious(tmp_path, *names, "exported.pt2", "x.xz")
    program = """
        import bz2, lzma, os, pathlib
        import numpy as np
        import torch.package

        torch.save({"step": 1}, "best.pt")
        os.replace("last.pt", "previous.pt")
        torch.save(torch.ones(1), pathlib.Path("last.pt"))
        assert (torch.load("best.pt"), torch.load("last.pt", mmap=True).item()) == ({"step": 1}, 1)
        assert open("previous.pt").read() == "precious"
        net = nn.Linear(2, 1)
        if hasattr(torch.jit, "script"):
            torch.jit.script(net).save("script.pt")
            torch.jit.save(torch.jit.trace(net, torch.ones(2)), "script.pt")
            assert torch.jit.load("script.pt").weight.equal(net.weight)
        with torch.package.PackageExporter("package.pt") as exporter:
            exporter.save_text("notes", "a.txt", "packed")
        assert torch.package.PackageImporter("package.pt").load_text("notes", "a.txt") == "packed"
        if torch.__version__ >= "2.9":
            torch.export.save(torch.export.export(net, (torch.ones(2),)), "exported.pt2")
            assert torch.export.load("exported.pt2").state_dict["bias"].equal(net.bias)
        torch.from_file("shared.bin", shared=True, size=2).zero_()
        assert open("shared.bin", "rb").read() == bytes(8)

        np.save("a.npy", np.ones(1))
        np.savez_compressed("a.npz", ones=np.ones(1))
        np.ones(1).tofile("raw")
        np.memmap("map", mode="r+")[:] = 1
        assert np.load("a.npy") == np.load("a.npz")["ones"] == np.fromfile("raw") == np.fromfile("map", "u1")[0]
        for module, name in [(bz2, "x.bz2"), (lzma, "x.xz")]:
            with module.open(name, "wb") as file:
                file.write(b"small")
            assert module.open(name).read() == b"small"
        assert os.environ["WANDB_MODE"] == "disabled"
    """
    ran = run_untouched(tmp_path, program)
    assert ran.status == "finished", ran.output
    assert "Writes to a.npy, a.npz, best.pt and" in ran.notes.replace(f"{tmp_path}/", "")


@needs("safetensors")
def test_safetensors_are_redirected_too(tmp_path):
    precious(tmp_path, "model.safetensors")
    program = """
        from safetensors.torch import load_file, save_file
        save_file({"weight": torch.ones(2)}, "model.safetensors")
        print(load_file("model.safetensors")["weight"].tolist())
    """
    assert run_untouched(tmp_path, program).output == "[1.0, 1.0]\n"


@needs("h5py")
def test_hdf5_is_updated_in_a_copy(tmp_path):
    subprocess.run([PYTHON, "-c", "import h5py; h5py.File('rows.h5', 'w')['old'] = 1"], cwd=tmp_path, check=True)
    program = """
        import h5py
        with h5py.File("rows.h5", "a") as file:
            file["new"] = 2
        print(*h5py.File("rows.h5"))
    """
    assert run_untouched(tmp_path, program).output == "new old\n"


@needs("pandas", "pyarrow", "polars", "tokenizers")
def test_tables_and_vocabularies_are_redirected(tmp_path):
    precious(tmp_path, "a.parquet", "a.feather", "a.csv", "b.parquet", "b.csv", "vocab.json", "merges.txt")
    program = """
        import os, pandas, polars, pyarrow.csv, tokenizers
        table = pandas.DataFrame({"a": [1], "b": [2]})
        os.mkdir("out")
        for path in ("a.parquet", "out/a.parquet"):
            table.to_parquet(path)
            assert pandas.read_parquet(path).equals(table)
        table.to_feather("a.feather"), table.to_parquet("parts", partition_cols=["a"])
        assert len(pandas.read_feather("a.feather")) == len(pandas.read_parquet("parts")) == 1
        pyarrow.csv.write_csv(pyarrow.table({"a": [1]}), "a.csv")
        polars.read_csv("a.csv").write_parquet("b.parquet"), polars.scan_parquet("b.parquet").sink_csv("b.csv")
        tokenizer = tokenizers.ByteLevelBPETokenizer()
        tokenizer.train(["b.csv"], show_progress=False)
        tokenizer.save_model(".")
        print(*open("b.csv").read().split(), open("vocab.json").read(1))
    """
    assert run_untouched(tmp_path, program).output.endswith("a 1 {\n")


def test_a_database_with_a_write_ahead_log(tmp_path):
    script = "pragma journal_mode=wal; create table t (n)"
    crash = f"import os, sqlite3; d = sqlite3.connect('a.db'); d.executescript('{script}'); os._exit(0)"
    subprocess.run([sys.executable, "-c", crash], cwd=tmp_path, check=True)
    program = """
        import sqlite3
        for name in ("file:a.db?mode=ro", "a.db", "a.db", "a.db"):
            database = sqlite3.connect(name, uri=True, isolation_level=None)
            print(*database.execute("select count(*) from t").fetchone())
            if name == "a.db":
                database.execute("insert into t values (1)")
            database.close()
    """
    assert run_untouched(tmp_path, program).output.split() == ["0", "0", "1", "2"]


def test_a_checkpoint_is_never_left_half_made(tmp_path):
    precious(tmp_path, "out/checkpoint-1/model.pt", "out/checkpoint-2/model.pt")
    program = """
        import glob, json, os, shutil
        net = nn.Linear(2, 1)
        optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
        for step in range(3, 99):
            net(torch.ones(2)).backward()
            optimizer.step()
            os.makedirs(f"out/checkpoint-{step}")
            with open(f"out/checkpoint-{step}/state.json", "w") as file:
                json.dump(step, file)
            torch.save(net.state_dict(), f"out/checkpoint-{step}/model.pt")
            with open("out/latest", "w") as file:
                file.write(f"checkpoint-{step}")
            shutil.rmtree(min(glob.glob("out/checkpoint-*")))
            print(*sorted(os.listdir("out")))
    """
    ran = run_untouched(tmp_path, program)
    assert ran.output.splitlines() == ["checkpoint-2 checkpoint-3 latest", "checkpoint-3 checkpoint-4 latest"]
    assert ran.notes.replace(f"{tmp_path}/", "").endswith(
        "Writes to out/checkpoint-3/, out/checkpoint-4/, out/latest went to a scratch folder."
        " The program moved or removed out/checkpoint-1, out/checkpoint-2, which only it could see."
    )


def test_notes_say_only_what_happened(tmp_path):
    precious(tmp_path, "config.json")
    database(tmp_path / "counts.db")
    program = """
        import os, sqlite3, tempfile
        print(sqlite3.connect("counts.db").execute("select n from counts").fetchall(), open("config.json", "r+").read())
        if hasattr(os, "fchmod"):
            os.fchmod(os.open("config.json", os.O_RDONLY), 0o400)
        torch.save(1, "passing.pt")
        os.remove("passing.pt")
        torch.save(1, os.path.join(tempfile.mkdtemp(), "temporary.pt"))
        torch.ones(1, requires_grad=True).backward()
    """
    ran = run_untouched(tmp_path, program)
    assert (ran.output, ran.notes) == ("[(1,)] precious\n", "")
    assert (tmp_path / "config.json").stat().st_mode & 0o200


def test_a_new_log_is_really_written(tmp_path):
    ran = run_program(tmp_path, "\nprint('begun', file=open('train.log', 'w'), flush=True)\n")
    assert (tmp_path / "train.log").read_text() == "begun\n"
    assert "really wrote" in ran.notes


def test_the_program_can_import_and_run_what_it_wrote(tmp_path):
    write(tmp_path, "helper.py", "")
    program = """
        import os, subprocess, sys, helper
        os.mkdir("code")
        for name in ("generated.py", "code/script.py"):
            with open(name, "w") as file:
                file.write(f"print({name!r})")
        import generated
        subprocess.run([sys.executable, "code/script.py"])
        subprocess.run([sys.executable, "script.py"], cwd="code")
        if os.name == "posix":
            subprocess.run(["cp", "generated.py", "code/copy.py"], cwd=".", check=True)
            assert os.path.exists("code/copy.py")
    """
    assert run_untouched(tmp_path, program).output.split() == ["generated.py", "code/script.py", "code/script.py"]


@posix
@pytest.mark.parametrize(
    "change",
    [
        "io.FileIO('best.pt', 'w')",
        "posix.rename('best.pt', 'other.pt')",
        "sqlite3.Connection('counts.db').execute('drop table counts')",
        "sqlite3.connect('').executescript('attach \"counts.db\" as old; delete from old.counts')",
    ],
)
def test_a_change_that_cannot_be_redirected_ends_the_run(tmp_path, change):
    precious(tmp_path, "best.pt")
    database(tmp_path / "counts.db")
    ran = run_untouched(tmp_path, f"\nimport io, posix, sqlite3\ntry: {change}\nfinally: print('went on')\n")
    assert (ran.status, ran.output, ran.result.is_inconclusive) == ("stopped", "", True)
    assert f"Stopped before the program changed {'best.pt' if 'best' in change else 'counts.db'}" in ran.notes


def test_a_job_beside_the_run_keeps_what_it_writes(tmp_path):
    precious(tmp_path, "last.pt")

    def real_job(printed):
        if "saved" in printed:
            write(tmp_path, "last.pt", "newer")
            write(tmp_path, "out/model.pt", "newer")

    program = """
        import os, time
        os.mkdir("out")
        torch.save(1, "last.pt"), torch.save(1, "out/model.pt")
        print("saved")
        time.sleep(600)
    """
    listener = Listener(output=real_job, cancelled=(tmp_path / "out/model.pt").exists)
    run_program(tmp_path, program, listener=listener)
    assert [(tmp_path / name).read_text() for name in ("last.pt", "out/model.pt")] == ["newer", "newer"]
