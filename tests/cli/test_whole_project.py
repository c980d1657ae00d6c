"""What `gradpath check` says of training loops, and how it copes with a project that changes or is broken."""

import json
import subprocess
import sys

import pytest

NET = """\
from torch import nn
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Linear(4, 4), nn.Linear(4, 1)
    def forward(self, x):
        return self.head(self.body(x))
"""
HEAD_ONLY = NET.replace("self.head(self.body(x))", "self.head(x)").replace("self.body, self.head", "_, self.head")
LOOP = """\
import torch
def fit(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for x in torch.randn(3, 2, 4):
        optimizer.zero_grad()
        model(x).sum().backward()
        optimizer.step()
"""
LOOP_FOR_THE_HEAD = LOOP.replace("model.parameters", "model.head.parameters")
TRAIN = "from loop import fit\nfrom net import Net\nfit(Net())\n"
LOST = LOOP + "import elsewhere\nfit(elsewhere.build())\n"
FOLLOWED = {"net.py": NET, "loop.py": LOOP, "train.py": TRAIN}


@pytest.mark.parametrize("paths", [[], ["train.py"], ["loop.py"]], ids=["project", "script", "loop"])
def test_the_summary_counts_a_followed_loop_once(gradpath, paths):
    gradpath.write({**FOLLOWED, "again.py": TRAIN})
    out = gradpath("check", *paths).out
    assert out.endswith("Followed 1 of 1 training loop down to the parameters.\n")


def test_a_model_that_a_script_trains_is_not_said_to_be_judged_on_its_own(gradpath):
    gradpath.write(FOLLOWED)
    assert "Followed 1 of 1 training loop" in gradpath("check", "net.py").out


def test_the_summary_says_that_there_is_no_loop(gradpath):
    gradpath.write({"net.py": NET})
    assert "No training loop was found" in gradpath("check").out


def test_a_lost_loop_suggests_a_run_and_fails_nothing(gradpath):
    gradpath.write({**FOLLOWED, "lost.py": LOST})
    run = gradpath("check")
    assert run.status == 0
    assert "Followed 1 of 2 training loops" in run.out
    assert "`gradpath run`" in run.out
    assert "--verbose" in run.out
    assert "lost.py" not in run.out


def test_verbose_says_where_a_loop_was_lost_also_from_the_cache(gradpath):
    gradpath.write({**FOLLOWED, "lost.py": LOST})
    first = gradpath("check", "--verbose").out
    (line,) = (each for each in first.splitlines() if ".py:" in each)
    assert line.startswith("  lost.py:6: ")
    assert "not known" in line
    assert "`gradpath run`" in first
    assert "--verbose" not in first
    assert gradpath("check", "--verbose").out == first


@pytest.mark.parametrize(
    "text",
    [
        LOST,
        LOOP.replace("torch.optim.SGD(model.parameters(), lr=0.1)", "elsewhere.optimizer()")
        + "import elsewhere\nfit(elsewhere.build())\n",
        NET + LOOP.replace("model(x).sum()", "elsewhere.loss()") + "import elsewhere\nfit(Net())\n",
    ],
    ids=["the model", "the model and the optimizer", "the loss"],
)
def test_a_loop_is_counted_as_lost_when_part_of_it_is_unknown(gradpath, text):
    gradpath.write({"train.py": text})
    assert "Followed 0 of 1 training loop" in gradpath("check").out


def test_a_backward_call_without_an_optimizer_is_no_loop(gradpath):
    gradpath.write({"saliency.py": "import torch\nx = torch.ones(2, requires_grad=True)\nx.sum().backward()\n"})
    assert "No training loop was found" in gradpath("check").out


def test_two_scripts_on_one_framework_are_two_loops(gradpath):
    task = NET.replace("nn.Module", "L.LightningModule") + (
        "    def training_step(self, batch, index):\n        return self(batch).sum()\n"
        "    def configure_optimizers(self):\n        return torch.optim.Adam(self.parameters())\n"
    )
    script = f"import lightning as L, torch\n{task}L.Trainer().fit(Net())\n"
    gradpath.write({"a.py": script, "b.py": script})
    assert "Followed 2 of 2 training loops" in gradpath("check").out


def test_the_count_stays_out_of_json(gradpath):
    gradpath.write(FOLLOWED)
    run = gradpath("check", "--output-format", "json")
    assert json.loads(run.out) == []
    assert "Followed 1 of 1" in run.err


REGISTRY = "MODELS = {}\ndef register(cls):\n    MODELS[cls.__name__] = cls\n    return cls\n"
FROM_REGISTRY = {
    "registry.py": REGISTRY,
    "loop.py": LOOP_FOR_THE_HEAD,
    "train.py": (
        "import importlib, sys\nfrom loop import fit\nfrom registry import MODELS\n"
        "importlib.import_module(sys.argv[2])\nfit(MODELS[sys.argv[1]]())\n"
    ),
}


def registered(text, name):
    return "from registry import register\n" + text.replace("class Net", f"@register\nclass {name}")


def configured(path):
    load = "json.load" if path.endswith(".json") else "yaml.safe_load"
    train = f"import json, yaml, zoo\nfrom loop import fit\nfit(getattr(zoo, {load}(open({path!r}))['model'])())\n"
    return {"zoo.py": NET + HEAD_ONLY.replace("Net", "Small"), "loop.py": LOOP_FOR_THE_HEAD, "train.py": train}


HYDRA = {
    "zoo.py": NET + HEAD_ONLY.replace("Net", "Small"),
    "loop.py": LOOP_FOR_THE_HEAD,
    "conf/config.yaml": "defaults:\n  - model: small\n",
    "conf/model/small.yaml": "_target_: zoo.Small\n",
    "train.py": (
        "import hydra\nfrom loop import fit\n@hydra.main(config_path='conf', config_name='config')\n"
        "def go(cfg):\n    fit(hydra.utils.instantiate(cfg.model))\ngo()\n"
    ),
}
LOADING = TRAIN.replace("fit(Net())", "import torch\nnet = Net()\nnet.load_state_dict(torch.load('a.pt'))\nfit(net)")
CHANGES = {
    "a registered class is added": (
        {**FROM_REGISTRY, "small.py": registered(HEAD_ONLY, "Small")},
        {"wide.py": registered(NET, "Wide")},
    ),
    "a registered class is changed": (
        {**FROM_REGISTRY, "wide.py": registered(HEAD_ONLY, "Wide")},
        {"wide.py": registered(NET, "Wide")},
    ),
    "a YAML file is changed": ({**configured("a.yaml"), "a.yaml": "model: Small\n"}, {"a.yaml": "model: Net\n"}),
    "a JSON file is changed": (
        {**configured("config.json"), "config.json": '{"model": "Small"}'},
        {"config.json": '{"model": "Net"}'},
    ),
    "a JSON file of any name is changed": (
        {**configured("a.json"), "a.json": '{"model": "Small"}'},
        {"a.json": '{"model": "Net"}'},
    ),
    "a member of a hydra group is added": (HYDRA, {"conf/model/net.yaml": "_target_: zoo.Net\n"}),
    "a member of a hydra group is changed": (HYDRA, {"conf/model/small.yaml": "_target_: zoo.Net\n"}),
    "a caller is added": (
        {"net.py": NET, "loop.py": LOOP_FOR_THE_HEAD, "train.py": LOADING},
        {"scratch.py": TRAIN},
    ),
    "a caller is changed": ({"net.py": NET, "loop.py": LOOP_FOR_THE_HEAD, "train.py": LOADING}, {"train.py": TRAIN}),
}


@pytest.mark.parametrize("paths", [[], ["loop.py"]], ids=["project", "file"])
@pytest.mark.parametrize("change", CHANGES)
def test_the_cache_follows_a_change_elsewhere_and_its_undoing(gradpath, change, paths):
    before, after = CHANGES[change]
    gradpath.write(before)
    assert gradpath.codes(*paths) == []
    gradpath.write(after)
    assert gradpath.codes(*paths) == ["GP306"]
    for name in after:
        (gradpath.folder / name).unlink()
    gradpath.write(before)
    assert gradpath.codes(*paths) == []


def test_the_cache_follows_a_config_file_that_was_missing(gradpath):
    gradpath.write(configured("a.yaml"))
    gradpath("check")
    for name, codes in (("Small", []), ("Net", ["GP306"])):
        gradpath.write({"a.yaml": f"model: {name}\n"})
        assert gradpath.codes() == codes


DOUBLING = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{x: *a{n}, y: *a{n}}}\n" for n in range(40))
BAD_CONFIGS = {
    "empty": "",
    "unclosed": '{"model": ["Net", ',
    "tabs": "model:\n\t- a\n b: c",
    "a list": "[1, 2]",
    "null": '{"model": null, "defaults": null}',
    "wrong types": '{"model": {"_target_": 3, "_args_": 1}, "defaults": [3, {}, [], {"model": ["a"]}, {"a": {}}]}',
    "odd targets": '{"model": {"_target_": "..", "a": {"_target_": ""}, "b": {"_target_": "zoo.\\u0000"}}}',
    "odd keys": "model: {1: a, null: b, 2020-01-01: c, _target_: zoo.Net}\n? [a]\n: b\n",
    "odd values": "model: {_target_: zoo.Net, a: 2020-01-01, b: !!binary YQ==, c: !!set {a}, d: .nan, 3: 4}\n",
    "an impossible date": "model: 2020-13-45\n",
    "a wrong tag": "model: !!timestamp soon\n",
    "a wrong boolean": "model: !!bool perhaps\n",
    "a Python tag": "model: !!python/object/apply:open [ran, w]\n",
    "several documents": "model: Net\n---\nmodel: Small\n",
    "Latin-1": "model: Net # café\n".encode("latin-1"),
    "UTF-16": '{"model": "Net"}'.encode("utf-16"),
    "binary": bytes(range(256)),
    "a long number": '{"model": ' + "9" * 5000 + "}",
    "contains itself": "model: &m\n  _target_: zoo.Net\n  inner: *m\n  list: &l [*l]\n",
    "refers to itself": "model: ${other}\nother: ${model}\n",
    "refers to its parent": "model:\n  _target_: zoo.Net\n  a: ${model}\n  b: ${model}\n",
    "includes itself": "defaults: [config, config]\nmodel: Net\n",
    "contains and includes itself": "defaults: [config]\nmodel: &m {inner: *m}\n",
}
READERS = {
    "zoo.py": NET,
    "loop.py": LOOP,
    "by_hydra.py": HYDRA["train.py"],
    "by_yaml.py": configured("conf/config.yaml")["train.py"],
    "by_json.py": configured("conf/config.json")["train.py"],
    "fault.py": NET + LOOP_FOR_THE_HEAD + "fit(Net())\n",
}


def with_config(content):
    return {**READERS, "conf/config.yaml": content, "conf/config.json": content}


@pytest.mark.parametrize("name", BAD_CONFIGS)
def test_a_bad_config_file_costs_no_other_finding(gradpath, name):
    gradpath.write(with_config(BAD_CONFIGS[name]))
    assert [(each["path"], each["code"]) for each in gradpath.found()] == [("fault.py", "GP306")]
    assert not (gradpath.folder / "ran").exists()


ENDLESS_CONFIGS = {
    "huge": "model: Net\nrows:\n" + "".join(f"  - {{id: {n}, name: row}}\n" for n in range(30_000)),
    "deep": '{"model": ' + "[" * 30_000 + "]" * 30_000 + "}",
    "doubling": DOUBLING + "model: {_target_: zoo.Net, width: *a40}\n",
    "doubling and included": DOUBLING + "defaults: [config]\n",
    "included many times": "defaults: [" + "config, " * 30 + "]\n",
}


@pytest.mark.parametrize("name", ENDLESS_CONFIGS)
def test_a_config_file_never_hangs_a_check(gradpath, name):
    gradpath.write(with_config(ENDLESS_CONFIGS[name]))
    command = [sys.executable, "-m", "gradpath", "check", "--jobs", "1", "--output-format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=20)
    assert [(each["path"], each["code"]) for each in json.loads(done.stdout)] == [("fault.py", "GP306")]


CYCLES = {
    "imports": {"net.py": "import train, loop\n" + NET, "loop.py": "import net\n" + LOOP_FOR_THE_HEAD},
    "stars": {"net.py": "from other import *\n" + NET, "other.py": "from net import *\nfrom other import *\n"},
    "a name that nobody defines": {"a.py": "from b import X\nX()\n", "b.py": "from a import X\nclass Y(X): pass\n"},
    "base classes": {
        "a.py": "from b import B\nfrom loop import fit\nclass A(B):\n    model: 'A'\nfit(A().model)\n",
        "b.py": "from a import A\nclass B(A):\n    def forward(self, x):\n        return super().forward(x)\n",
    },
    "a package and its member": {"p/__init__.py": "from .m import f\n", "p/m.py": "from p import f\nfrom . import m\n"},
    "import_module": {"net.py": "import importlib\nimportlib.import_module('train')\n" + NET},
}


@pytest.mark.parametrize("name", CYCLES)
def test_an_import_cycle_costs_no_finding(gradpath, name):
    gradpath.write({**FOLLOWED, "loop.py": LOOP_FOR_THE_HEAD, **CYCLES[name]})
    assert gradpath.codes() == gradpath.codes("loop.py") == ["GP306"]
