"""A discarded method that may be the project's own is a hint."""

from support.command_line import gradpath as gradpath

TRAINER = """
import torch
def train(model, batches, state):
    for x in batches:
        out, state = model(x, state)
        out.sum().backward()
        state.detach()
"""
STATE = """
class DecoderState:
    def detach(self):
        self.hidden.detach_()
"""


def discards(gradpath, files):
    gradpath.write({"trainer.py": TRAINER, **files})
    return [(each["severity"], each["message"]) for each in gradpath.found("--select", "GP101")]


def test_a_method_of_the_project_that_works_in_place_may_be_the_one_called(gradpath):
    assert [severity for severity, _ in discards(gradpath, {})] == ["warning"]
    ((severity, message),) = discards(gradpath, {"state.py": STATE})
    assert (severity, message.rpartition("(")[2]) == ("hint", "unless this is `DecoderState.detach`)")


def test_one_that_has_a_result_is_no_excuse(gradpath):
    pure = STATE.replace("self.hidden.detach_()", "return self.hidden.detach()")
    assert [severity for severity, _ in discards(gradpath, {"state.py": pure})] == ["warning"]


def test_a_known_tensor_has_only_torchs_methods(gradpath):
    known = "import torch\ndef blend(x):\n    x = torch.relu(x)\n    x.clamp(0, 1)\n    return x\n"
    files = {"trainer.py": known, "state.py": STATE.replace("def detach", "def clamp")}
    assert [severity for severity, _ in discards(gradpath, files)] == ["warning"]


def test_a_method_that_moves_is_no_excuse(gradpath):
    moved = "import torch\ndef send(x, device):\n    x.to(device)\n    return torch.relu(x)\n"
    files = {"trainer.py": moved, "state.py": STATE.replace("def detach", "def to")}
    assert [severity for severity, _ in discards(gradpath, files)] == ["warning"]
