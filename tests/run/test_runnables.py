import textwrap

from gradpath.project import Project
from gradpath.runtime import runnable_at, runnables
from gradpath.source import SourceFile
from support.programs import write

TEXT = textwrap.dedent("""\
    import torch

    class Net(torch.nn.Module):
        def __init__(self):
            self.weight = torch.zeros(1).requires_grad_()

        def forward(self, x):
            return self.body(x)

    class Round(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x.detach()

    def read_config(path):
        return open(path).read()

    @torch.no_grad()
    def evaluate(x):
        return x.argmax()

    def hinge(x: torch.Tensor):
        def inner():
            return 1
        return x * inner()

    def step(loss):
        loss.backward()

    def main():
        step(1)
""")


def names(text):
    return [runnable.qualname for runnable in runnables(SourceFile.parse("a.py", text))]


def test_functions_that_touch_gradients_get_a_lens():
    assert names(TEXT) == ["Net.forward", "hinge", "step", "main"]
    assert names("def forward(message):\n    send(message)\n") == []


def test_a_file_gets_one_if_its_top_level_trains():
    assert names(f"{TEXT}if __name__ == '__main__':\n    main()\n")[0] is None
    assert names(f"{TEXT}read_config('a')\n")[0] is not None


def test_a_script_gets_one_if_a_subcommand_trains():
    training = "def train():\n    loss.backward()\n"
    assert names(f"app = typer.Typer()\n@app.command()\n{training}app()\n") == [None, "train"]
    assert names(f"{training}fire.Fire()\n") == [None, "train"]
    assert names(f"{training}@app.command()\ndef report(): pass\napp()\n") == ["train"]


def test_the_function_at_the_cursor():
    source = SourceFile.parse("a.py", TEXT)
    found = [runnable_at(source, line).qualname for line in (1, 8, 18, 24, 25)]
    assert found == [None, "Net.forward", "evaluate", "hinge.inner", "hinge"]
    assert runnable_at(source, 18).span.line == 19


def test_a_script_gets_one_if_the_training_lies_in_a_module_that_it_imports(tmp_path):
    scripts = {
        "pkg/__main__.py": "from .cli import main as go\ngo()\n",
        "by_class.py": "import pkg.engine\nif __name__ == '__main__':\n    pkg.engine.Engine()\n",
        "by_cli.py": "from lightning.pytorch.cli import LightningCLI\nLightningCLI(Model)\n",
        "by_fire.py": "import fire, pkg.engine\ndef train():\n    pkg.engine.Engine()\nfire.Fire()\n",
        "report.py": "from pkg.engine import describe\nprint(describe())\n",
    }
    engine = "class Engine:\n    def __init__(self):\n        self.loss.backward()\ndef describe():\n    return 1\n"
    cli = "from . import cli, engine\ndef main():\n    engine.Engine()\n"
    write(tmp_path, {**scripts, "pkg/__init__.py": "", "pkg/engine.py": engine, "pkg/cli.py": cli})
    project = Project([tmp_path])
    found = [[each.qualname for each in runnables(project.load(str(tmp_path / name)), project)] for name in scripts]
    assert found == [[None], [None], [None], [None], []]


def test_a_trainer_trains_and_a_module_only_changes_mode():
    assert names("from transformers import Trainer\ntrainer = Trainer(model)\ntrainer.train()\n") == [None]
    assert names("from trl import SFTTrainer\ndef main():\n    SFTTrainer(model).train()\nmain()\n") == [None, "main"]
    assert names("import torch\nmodel.train()\n") == []
