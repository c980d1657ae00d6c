"""Fixes on spellings that the rules' own examples do not show."""

import pytest

from support.judging import diagnose, failure_of, fixed

START = "import torch\nw = torch.ones(2, requires_grad=True)\n"
SCALED = START + 'optimizer, scaler = torch.optim.SGD([w], lr=1), torch.amp.GradScaler("cpu")\nloss = w.sum()\n'


@pytest.mark.parametrize("dtype", ["torch.float32", "{32: torch.float32}[32]", "{0} and torch.float32"])
def test_a_removed_wrapper_leaves_its_conversion_as_written(dtype):
    text = f"{START}torch.tensor(w * 2, dtype={dtype}).sum().backward()\n"
    (found,) = diagnose(text)
    assert fixed(text, found.fixes[0]) == f"{START}(w * 2).to(dtype={dtype}).sum().backward()\n"
    assert failure_of(fixed(text, found.fixes[0])) is None


@pytest.mark.parametrize(
    ("call", "repaired"),
    [
        ("loss.backward()", ["scaler.scale(loss).backward()"]),
        ("torch.autograd.backward(loss)", []),
        ("[loss.backward][0]()", []),
    ],
)
def test_only_the_loss_itself_is_handed_to_the_scaler(call, repaired):
    text = f"{SCALED}{call}\nscaler.step(optimizer)\nscaler.update()\n"
    (found,) = diagnose(text)
    assert found.code == "GP406"
    assert [fixed(text, fix) for fix in found.fixes] == [text.replace(call, each) for each in repaired]
