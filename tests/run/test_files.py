"""A run loses nothing of the user's."""

import sys

import pytest

from support.running import PYTHON, run_program, write

PROGRAM = """
    import os, pathlib, shutil, tempfile

    torch.save({"step": 1}, "best.pt")
    assert torch.load("best.pt") == {"step": 1}
    torch.save(2, pathlib.Path("new.pt"))
    assert os.path.exists("new.pt")
    with open("handle.pt", "wb") as file:
        torch.save(3, file)
    torch.save(4, "partial.tmp")
    os.replace("partial.tmp", "last.pt")
    assert (torch.load("handle.pt"), torch.load("last.pt")) == (3, 4)

    with open("log.txt", "a") as log:
        log.write(" and more")
    assert pathlib.Path("log.txt").read_text() == "precious and more"
    pathlib.Path("config.json").write_text("{}")
    os.remove("old.pt")
    assert not os.path.exists("old.pt")
    shutil.rmtree("runs")
    os.makedirs("runs")
    assert not os.path.exists("runs/1/model.pt")
    with tempfile.TemporaryDirectory(dir=".") as folder:
        pathlib.Path(folder, "notes").write_text("passing")
    assert os.environ["WANDB_MODE"] == "disabled"
"""


def test_writes_are_redirected_and_can_be_read_back(tmp_path):
    precious = ["best.pt", "handle.pt", "last.pt", "log.txt", "config.json", "old.pt", "runs/1/model.pt"]
    for name in precious:
        write(tmp_path, name, "precious")
    ran = run_program(tmp_path, PROGRAM)
    assert ran.status == "finished", ran.output
    left = {path.relative_to(tmp_path).as_posix(): path.read_text() for path in tmp_path.rglob("*") if path.is_file()}
    del left["main.py"]
    assert left == dict.fromkeys(precious, "precious")
    assert "best.pt" in ran.notes
    assert "scratch folder" in ran.notes


@pytest.mark.skipif(sys.executable != PYTHON, reason="another interpreter may lack safetensors")
def test_safetensors_are_redirected_too(tmp_path):
    write(tmp_path, "model.safetensors", "precious")
    program = """
        from safetensors.torch import load_file, save_file
        save_file({"weight": torch.ones(2)}, "model.safetensors")
        print(load_file("model.safetensors")["weight"].tolist())
    """
    assert run_program(tmp_path, program).output == "[1.0, 1.0]\n"
    assert (tmp_path / "model.safetensors").read_text() == "precious"


def test_rotating_a_checkpoint_leaves_it_in_place(tmp_path):
    write(tmp_path, "last.pt", "precious")
    program = """
        import os
        os.replace("last.pt", "previous.pt")
        print(open("previous.pt").read(), os.path.exists("last.pt"))
    """
    assert run_program(tmp_path, program).output == "precious False\n"
    assert (tmp_path / "last.pt").read_text() == "precious"
