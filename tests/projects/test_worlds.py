"""A program is not run again for a choice that cannot matter."""

import pytest

from gradpath.analysis.state.world import World
from gradpath.check import check_file
from gradpath.project import Project

TRAIN = """\
import sys, torch, yaml
from parts import *
{}
model = torch.nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters())
for batch in chosen:
    optimizer.zero_grad()
    model(batch).sum().backward()
    optimizer.step()
"""
PARTS = "".join(f"class {name}: ...\n" for name in ("TrainDataset", "TestDataset", "First", "Second"))
LOAD = "chosen = yaml.safe_load(open(sys.argv[1]))['kind']"


@pytest.mark.parametrize(
    ("choice", "other_config", "count"),
    [
        (LOAD, "kind: one\nrate: 0.5\nout: runs/b\n", 1),
        (LOAD, "kind: two\nrate: 0.1\nout: runs/a\n", 2),
        (LOAD, "kind: &loop [*loop]\nrate: 0.1\nout: runs/a\n", 2),
        ("chosen = {'a': TrainDataset, 'b': TestDataset}[sys.argv[1]]()", "", 1),
        ("chosen = {'a': First, 'b': Second}[sys.argv[1]]()", "", 2),
    ],
)
def test_only_a_choice_of_code_gets_a_world(tmp_path, monkeypatch, choice, other_config, count):
    files = {"a.yaml": "kind: one\nrate: 0.1\nout: runs/a\n", "b.yaml": other_config, "parts.py": PARTS}
    for name, text in {**files, "train.py": TRAIN.format(choice)}.items():
        (tmp_path / name).write_text(text)
    worlds = []

    def counted(*arguments, **named):
        worlds.append(World(*arguments, **named))
        return worlds[-1]

    monkeypatch.setattr("gradpath.analysis.entries.worlds.World", counted)
    result, _ = check_file(str(tmp_path / "train.py"), Project([tmp_path]))
    assert (result.trains, result.reports, len(worlds)) == (True, (), count)
