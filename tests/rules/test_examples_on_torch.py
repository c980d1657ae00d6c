"""Every rule's documented example: the fault is real, gradpath finds it, and the repairs cure it."""

import pytest

from gradpath_rules.diagnostic import Safety
from gradpath_rules.registry import all_rules
from support.judging import diagnose, failure_of, fixed

RULES = [rule for rule in all_rules().values() if rule.check]
WITHOUT_FIX = {
    *("module-backward", "missing-parameters", "loaded-weights-reset", "symmetric-start"),
    *("rebuilt-optimizer", "stuck-weights", "misused-scheduler", "retained-loss", "constant-term", "unused-parameters"),
}
# The user must still say whose gradient was meant.
FIX_IS_A_FIRST_STEP = {"backward-result-used"}


def each(rules):
    return pytest.mark.parametrize("rule", rules, ids=lambda rule: rule.name)


def found(rule, text):
    return [diagnostic for diagnostic in diagnose(text, hints=True) if diagnostic.code == rule.code]


@each(RULES)
def test_the_bad_example_fails_as_documented_and_is_reported(rule):
    failure = failure_of(rule.example.bad)
    assert failure is None if rule.example.fails_with is None else rule.example.fails_with in failure
    assert found(rule, rule.example.bad)


@each(RULES)
def test_the_good_example_works_and_is_silent(rule):
    assert failure_of(rule.example.good) is None
    assert diagnose(rule.example.good, hints=True) == []


@each([rule for rule in RULES if rule.name not in WITHOUT_FIX])
def test_every_fix_cures_the_bad_example(rule):
    (diagnostic,) = found(rule, rule.example.bad)
    assert diagnostic.fixes
    for fix in diagnostic.fixes:
        text = fixed(rule.example.bad, fix)
        assert not found(rule, text), text
        for other in diagnose(text):
            text = fixed(text, other.fixes[0])
        assert failure_of(text) is None or rule.name in FIX_IS_A_FIRST_STEP, text


@each([rule for rule in RULES if rule.name in WITHOUT_FIX])
def test_a_rule_that_needs_the_authors_intent_offers_no_bulk_fix(rule):
    (diagnostic,) = found(rule, rule.example.bad)
    assert all(fix.safety is Safety.MANUAL for fix in diagnostic.fixes)
