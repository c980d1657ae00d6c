from gradpath.check import Place, Report
from gradpath.check.reports import Note
from gradpath.lsp.run_results.twins import without_twins
from gradpath_rules.diagnostic import Severity


def report(code, path, line, *related):
    def place(path, line):
        return Place(path, None, line, 1, line, 2, "", "")

    notes = tuple(Note(place(*each), "here") for each in related)
    return Report(code, "name", Severity.WARNING, "message", place(path, line), notes)


def test_a_runs_report_gives_way_to_a_checks_of_the_same_fault_and_to_no_other():
    checked = report("GP301", "model.py", 4, ("train.py", 9))
    twin, elsewhere, other = (
        report("GP301", "train.py", 9),
        report("GP301", "train.py", 12),
        report("GP602", "train.py", 9),
    )
    observed = [twin, elsewhere, other]
    assert without_twins(observed, [checked, *observed], observed) == [elsewhere, other]
    assert without_twins([checked], [checked, *observed], observed) == [checked]
    assert without_twins(observed, observed, observed) == observed
