"""The calls that are made up for functions which nothing calls."""

import json
import subprocess
from pathlib import Path

import pytest

from gradpath.runtime import probe
from support.running import PYTHON, write

MODELS = '''
    from dataclasses import dataclass
    from torch import nn
    import torch.nn.functional as F

    @dataclass
    class LargeConfig:
        n_layer: int = 48
        n_head: int = 64
        n_embd: int = 8192

    class Large(nn.Module):
        def __init__(self, config):
            super().__init__()
            self.table = nn.Embedding(7, config.n_embd)
            self.layers = nn.Sequential(*(nn.Linear(config.n_embd, config.n_embd) for _ in range(config.n_layer)))

        def forward(self, input_ids=None, cache=None):
            return self.layers(self.table(input_ids))

    class Patches(nn.Module):
        def __init__(self):
            super().__init__()
            self.cut = nn.Conv2d(3, 4, 8, 8)

        def forward(self, x):
            assert x.shape[-1] == 96, f"got a side of {x.shape[-1]}, and not 96"
            return self.cut(x)

    class Inner(nn.Module):
        def __init__(self, plan):
            super().__init__()
            self.weight = nn.Parameter(torch.ones({"odd": 13}[plan]))

        def forward(self, x, turn):
            return x * self.weight * {"left": 1}[turn]

    class Outer(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem, self.inner = nn.Linear(4, 13), Inner("odd")

        def forward(self, x):
            return self.inner(self.stem(x), "left")

    def documented(points):
        """points: (batch, 17, 3)"""
        return points.view(-1, 51)

    def classify(logits, target):
        return F.cross_entropy(logits, target)

    def surprise(x):
        return x.log()

    def step(batch):
        while True:
            F.cross_entropy(batch["inputs"], batch["labels"]).backward()

    class Base(nn.Module):
        def forward(self, x):
            return self.inner(x)

    class Heir(Base):
        def __init__(self):
            super().__init__()
            self.inner = nn.Linear(3, 2)

    class Neck(nn.Module):
        def __init__(self, backbone):
            super().__init__()
            self.last = backbone["last"]

        def forward(self, x):
            return self.last(x)

    def detector(*, pretrained=True) -> nn.Module:
        assert not pretrained
        return nn.Sequential(Neck({"last": nn.Linear(5, 2)}))

    class Drop(nn.Module):
        def __init__(self, mode: str, output_size, grid: tuple[int, int], dims: list[int]):
            super().__init__()
            self.mode, self.shape, self.dims = mode, (-1, output_size // 2) + grid[:0], dims

        def forward(self, x):
            assert self.mode in ("row", "batch")
            return x.permute(self.dims).reshape(self.shape)

    def keyed(targets: list[dict[str, torch.Tensor]]):
        return sum(each["boxes"][:, 3].sum() for each in targets)

    def balance(logits: torch.Tensor | tuple[torch.Tensor] | None):
        if not isinstance(logits, tuple):
            return 0
        return torch.cat(logits).mean()

    def nothing(x):
        return [each for each in x if False]

    def applied(x, transform_func):
        return transform_func(x)

    def save(x, path):
        torch.save(x, path)
'''
GRADED = "torch.randn(2, 8, requires_grad=True)"
CALLS = {
    "Large.forward": "Large(LargeConfig(n_layer=2, n_head=2, n_embd=256))(input_ids=torch.randint(7, (2, 16)))",
    "Patches.forward": "Patches()(torch.randn(2, 3, 96, 96))",
    "Inner.forward": "Inner('odd')(torch.randn((2, 13)), 'left')",
    "documented": "documented(torch.randn(2, 17, 3, requires_grad=True))",
    "Base.forward": "Heir()(torch.randn(2, 3))",
    "Neck.forward": "detector(pretrained=False).get_submodule('0')(torch.randn((2, 5)))",
    "Drop.forward": f"Drop('row', 8, (8, 8), [1, 0])({GRADED})",
    "balance": f"balance(({GRADED}, {GRADED},))",
    "nothing": f"nothing([{GRADED}, {GRADED}])",
    "applied": f"applied({GRADED}, (lambda x, *_, **__: x))",
    "classify": f"classify({GRADED}, torch.randint(2, (2,)))",
    "surprise": "surprise(torch.rand(2, 8, requires_grad=True))",
    "step": f"step({{'inputs': {GRADED}, 'labels': torch.randint(2, (2,))}})",
}


@pytest.fixture(scope="module")
def invented(tmp_path_factory):
    file = write(tmp_path_factory.mktemp("models"), "models.py", MODELS)
    driver, loader = Path(__file__).parent / "programs/invent_each.py", Path(probe.__file__).with_name("__main__.py")
    return json.loads(subprocess.check_output([PYTHON, driver, loader, file, *CALLS, "save", "keyed"]))


@pytest.mark.parametrize("qualname", CALLS)
def test_a_call_that_fits_is_found(invented, qualname):
    assert invented[qualname] == [CALLS[qualname], None]


def test_a_key_that_an_error_names_is_added(invented):
    call, reason = invented["keyed"]
    assert (reason, call.startswith("keyed([{'boxes': torch.rand(2, 4,")) == (None, True)


def test_a_path_is_never_made_up(invented):
    call, reason = invented["save"]
    assert call == f"save({GRADED}, path=...)"
    assert "not all of its arguments can be guessed" in reason
