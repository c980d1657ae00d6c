"""Made-up projects that grow along one dimension. Each has one fault, which only its training script shows."""

Files = dict[str, str]

_MODEL = """
class {name}({base}):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Linear(3, 3), nn.Linear(3, 1)

    def forward(self, x):
        return self.head(squash(self.body(x)))
"""
_HEAD = "from torch import nn\nfrom ops import squash\n"
_OPS = {"ops.py": "def squash(x):\n    return x.data.tanh()\n"}
_FIT = """
def fit(model{declared}, batches):
    optimizer = torch.optim.SGD(model.parameters())
    for batch in batches:
        optimizer.zero_grad()
        model(batch).sum().backward()
        optimizer.step()
"""
_REGISTRY = "MODELS = {}\ndef register(cls):\n    MODELS[cls.__name__] = cls\n    return cls\n"


def _script(imports: str, model: str, declared: str = "") -> str:
    return f"import sys, torch\n{imports}\n{_FIT.format(declared=declared)}\nfit({model}, torch.randn(9, 4, 3))\n"


def _models(count: int, head: str = "", base: str = "nn.Module") -> Files:
    return {f"m{n}.py": _HEAD + head + _MODEL.format(name=f"Net{n}", base=base).lstrip() for n in range(count)}


def files(count: int) -> Files:
    return {**_OPS, **_models(count), "train.py": _script("from m0 import Net0", "Net0()")}


def subclasses(count: int) -> Files:
    base = (
        "from torch import nn\nclass Base(nn.Module):\n    def forward(self, x):\n        raise NotImplementedError\n"
    )
    script = _script("from base import Base", "torch.load(sys.argv[1])", ": Base")
    return {**_OPS, "base.py": base, **_models(count, "from base import Base\n", "Base"), "train.py": script}


def registry_entries(count: int) -> Files:
    models = _models(count, "from registry import register\n@register\n")
    script = _script("from registry import MODELS", "MODELS[sys.argv[1]]()")
    return {**_OPS, "registry.py": _REGISTRY, **models, "train.py": script}


def callers(count: int) -> Files:
    return {**_OPS, **_models(1), **{f"train{n}.py": _script("from m0 import Net0", "Net0()") for n in range(count)}}


def worlds(count: int) -> Files:
    imports = "".join(f"from m{n} import Net{n}\n" for n in range(count))
    options = "import argparse\nparser = argparse.ArgumentParser()\nparser.add_argument('--model', default='n0')\n"
    arms = "".join(f"if args.model == 'n{n}':\n    model = Net{n}()\n" for n in range(count))
    script = _script(f"{imports}{options}args = parser.parse_args()\n{arms}", "model")
    return {**_OPS, **_models(count), "train.py": script}
