"""What gradpath reports on each program of the corpus."""

import os
from operator import attrgetter

import pytest

from corpus.programs import cases, idioms, save
from gradpath.check import check_file, select_reports
from gradpath.project import Project

CASES = [*cases(), *cases("symptoms")]
# Without a run, a loop that only predicts may be short, and its graph then does no harm.
BEYOND_THE_TEXT = {"free-running-cell-records-forever"}
IDIOMS = idioms()
NAME = attrgetter("name")


def reports(files, folder):
    project = Project([folder])
    results = [check_file(path, project)[0] for path in save(files, folder)]
    found = select_reports(results, project.configuration, hints=False)
    assert not [report.message for report in found if report.code in ("GP001", "GP002")]
    return found


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if not (case.needs_intent or case.needs_run or case.name in BEYOND_THE_TEXT)],
    ids=NAME,
)
def test_the_fault_is_found_at_its_cause(case, tmp_path):
    places = [report.place for report in reports(case.faulty, tmp_path)]
    found = [(os.path.relpath(each.path, tmp_path).replace(os.sep, "/"), each.line, each.end_line) for each in places]
    assert any(case.is_caused_at(*place) for place in found), f"{found} misses {sorted(case.causes)}"


@pytest.mark.parametrize("case", CASES, ids=NAME)
def test_the_repaired_twin_is_silent(case, tmp_path):
    assert not reports(case.repaired, tmp_path)


@pytest.mark.parametrize("name", IDIOMS)
def test_an_idiom_is_silent(name, tmp_path):
    assert not reports(IDIOMS[name], tmp_path)
