"""A process may be killed after any record, and a full disk may damage any byte of them."""

import random
import runpy
from pathlib import Path

import pytest
import torch

import gradpath
from corpus.programs import cases, save
from gradpath.present import picture, runs
from gradpath.present.terminal import Palette
from gradpath.project import Project
from gradpath.project.configuration import Configuration
from gradpath.runtime.launch import ending
from gradpath.runtime.launch.channels import Channels
from gradpath.runtime.probe.records import Ended, encode
from gradpath.runtime.request import RunError
from gradpath.runtime.results.interpretation import interpret
from gradpath.runtime.results.judgement import Judgement
from gradpath.runtime.results.report import as_json
from properties.seeds import seeds

CASES = [case for case in (*cases(), *cases("symptoms")) if len(case.repaired) == 1]


def recorded(seed, folder):
    """The path of a program of the corpus, and the records of its real run."""
    case = random.Random(seed).choice(CASES)
    (path,) = save(case.faulty if seed % 2 else case.repaired, folder)
    with torch.enable_grad(), torch.random.fork_rng(devices=[]), gradpath.watch() as run:
        try:
            runpy.run_path(path, run_name="__main__")
        except Exception:
            assert seed % 2, "only a faulty program may raise"
    return path, [each for each in run._tape.recording.records if not isinstance(each, Ended)]


def read_back(stream, folder):
    folder.mkdir(exist_ok=True)
    Path(folder, "channel").write_bytes(stream)
    channels = Channels(str(folder))
    channels.read()
    return channels.recordings


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", seeds(3))
def test_cut_or_damaged_records_never_pass_for_a_healthy_run(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chance, project = random.Random(seed), Project([tmp_path])
    path, sent = recorded(seed, tmp_path)
    stream = b"".join(encode([each]) for each in sent)
    assert len(read_back(stream, tmp_path / "records")[0].records) == len(sent) > 10

    for _ in range(8):
        recordings = read_back(stream[: int(len(stream) * chance.random() ** 2)], tmp_path / "records")
        outcome = ending.conclude(recordings, None, -9, 1.0)
        judgement = Judgement.of(interpret(outcome, project, path, None, []), path, Configuration())
        assert as_json(judgement)["verdict"] != "healthy"
        assert runs.full(judgement, Palette(None))
        assert picture.of_run(judgement, "main.py")

    for _ in range(8):
        start = chance.randrange(len(stream))
        harmed = stream[:start] + chance.choice([b"", b"\0" * 16, chance.randbytes(3)]) + stream[start + 3 :]
        try:
            (recording,) = read_back(harmed, tmp_path / "records")
        except RunError as error:
            assert "damaged" in str(error)
        else:
            assert repr(recording.records) == repr(sent[: len(recording.records)])
