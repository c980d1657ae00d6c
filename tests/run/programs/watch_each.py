"""Watches `main.py` of each folder that is named, in a fork of its own, and saves what it finds beside it."""

import contextlib
import importlib
import json
import os
import runpy
import sys
import warnings
from pathlib import Path

import torch

import gradpath

for slow in ("torch._dynamo", "gradpath.analysis", "gradpath.runtime.results.interpretation"):
    importlib.import_module(slow)
torch.set_num_threads(1)
warnings.simplefilter("ignore")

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
