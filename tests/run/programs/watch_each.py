"""Watches `main.py` of each folder that is named, in a fork of its own, and saves what it finds beside it."""

import contextlib
import gc
import json
import os
import runpy
import sys
import warnings
from pathlib import Path

import torch

import gradpath

torch.set_num_threads(1)
warnings.simplefilter("ignore")
# One watch loads all that each fork would otherwise load again.
with gradpath.watch() as run:
    layer = torch.nn.Linear(1, 1)
    layer(torch.ones(1)).backward()
    torch.optim.SGD(layer.parameters(), lr=0.1).step()
run.to_json()
del layer, run
gc.collect()
gc.freeze()

for folder in sys.argv[1:]:
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0, folder
        continue
    os.chdir(folder)
    sys.path.insert(0, folder)
    sys.argv = ["main.py"]
    torch.manual_seed(0)
    with contextlib.suppress(Exception), gradpath.watch() as run:
        runpy.run_path(os.path.join(folder, "main.py"), run_name="__main__")
    Path("run.json").write_text(json.dumps(run.to_json()))
    os._exit(0)
