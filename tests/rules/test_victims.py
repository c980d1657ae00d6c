"""Whom the message of a cut names."""

from support.judging import diagnose

START = """\
import torch
from torch import nn
class Net(nn.Module):
    pass
model = Net()
model.body = body = nn.Linear(2, 2)
model.neck = neck = nn.Linear(2, 2)
model.aux = aux = nn.Linear(2, 2)
model.head = head = nn.Linear(2, 2)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
x = torch.ones(2)
"""
STEP = "\nloss.backward()\noptimizer.step()\n"


def test_what_still_learns_is_not_named_before_what_gets_nothing():
    loss = "h = neck(body(x))\nloss = head(h).sum() + aux(h).detach().sum()"
    (found,) = diagnose(f"{START}model.load_state_dict(torch.load('last.pt'))\n{loss}{STEP}")
    assert "does not train `model.aux`:" in found.message
    assert found.victims == ("model.aux",)


def test_several_victims_are_counted():
    (found,) = diagnose(f"{START}loss = head(aux(neck(body(x))).detach()).sum(){STEP}")
    assert found.message.startswith("`model.body` and 2 more get no gradient:")
