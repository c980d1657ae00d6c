"""A fault in a definition that its project does not use is a hint."""

import pytest

from support.command_line import gradpath as gradpath

MODELS = """
from torch import nn
class Current(nn.Linear):
    pass
class Former(nn.Linear):
    def forward(self, x):
        return nn.functional.dropout(x)
"""
USE = "from models import Current\n"
USERS = {
    "a file": {"train.py": USE + "from models import Former\n"},
    "a setting": {"train.py": USE, "config.yaml": "model: Former\n"},
    "a lookup": {"train.py": USE + "import models\ngetattr(models, input())\n"},
    "a name that is evaluated": {"train.py": USE + "import models\nnet=eval('models.' + input())\n"},
    "a list of members": {"train.py": USE + "import inspect, models\ninspect.getmembers(models)\n"},
    "a list of subclasses": {"train.py": USE, "pick.py": "from torch import nn\nnn.Linear.__subclasses__()\n"},
    "a package": {"__init__.py": "from .models import *\nCurrent\n"},
    "its own file": {"train.py": USE, "models.py": MODELS + "DEFAULT = Former\n"},
    "a program that is not written yet": {},
}


def warned(gradpath, files):
    gradpath.write({"models.py": MODELS, **files})
    return [each["code"] for each in gradpath.found() if each["severity"] != "hint"]


def test_a_leftover_is_warned_of_once_it_is_used(gradpath):
    assert warned(gradpath, {"train.py": USE}) == []
    assert warned(gradpath, {"train.py": USE + "Current(1, 1).eval()\n"}) == []
    assert warned(gradpath, {"copy.py": "class Former(dict):\n    pass\n"}) == []
    assert warned(gradpath, USERS["a file"]) == ["GP414"]


@pytest.mark.parametrize("files", USERS.values(), ids=USERS)
def test_whatever_may_use_it_keeps_the_warning(gradpath, files):
    assert warned(gradpath, files) == ["GP414"]


def test_a_method_that_nothing_calls_is_a_leftover_too(gradpath):
    model = """
from torch import nn
class Current(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Linear(2, 2)
    def hold_stem(self):
        self.stem.requires_grad = False
"""
    assert warned(gradpath, {"models.py": model, "train.py": USE}) == []
    assert warned(gradpath, {"models.py": model, "train.py": USE + "Current().hold_stem()\n"}) == ["GP308"]
    lookup = "import models\ngetattr(models, input())\n"
    assert warned(gradpath, {"models.py": model, "train.py": lookup}) == []
    computed = USE + "getattr(Current(), 'hold_' + input())()\n"
    assert warned(gradpath, {"models.py": model, "train.py": computed}) == ["GP308"]
    dispatch = "    def hold(self, part):\n        getattr(self, 'hold_' + part)()\n"
    assert warned(gradpath, {"models.py": model + dispatch, "train.py": USE}) == ["GP308"]
    trainer = "class Trainer:\n    def hold_stem(self):\n        self.model.hold_stem()\n"
    assert warned(gradpath, {"models.py": model, "train.py": USE, "trainer.py": trainer}) == ["GP308"]
