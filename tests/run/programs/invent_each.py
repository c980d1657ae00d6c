"""`invent_each.py PROBE FILE QUALNAME...`: prints the call that is made up for each, all in one start of torch."""

import ast
import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import torch

probe, file, *names = sys.argv[1:]
invention = runpy.run_path(probe)["load"]("calling.synthesis.invention")
namespace = {"__name__": "models", "SimpleNamespace": SimpleNamespace, "torch": torch}
exec(compile(text := Path(file).read_text(), file, "exec"), namespace)
calls = {}
for qualname in names:
    name, _, method = qualname.partition(".")
    inventor = invention.Inventor(namespace, ast.parse(text), lambda call, **more: eval(call, namespace | more))
    calls[qualname] = inventor.invent(name, method or None, [])
print(json.dumps(calls))
