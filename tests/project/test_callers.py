import os

import pytest

from gradpath.index import Callers
from gradpath.project import Project
from support.programs import write

LIBRARY = {
    "lib/__init__.py": "from .models import *\n",
    "lib/models/__init__.py": "from .net import *\nfrom .other import *\n",
    "lib/models/net.py": "class Block: ...\n",
    "lib/models/other.py": "from ..tools import register\nclass Other: ...\nregister(Other)\n",
    "lib/layers.py": "class Block: ...\n",
    "lib/tools.py": "from importlib import import_module\nimport torch\ndef register(model):\n"
    "    import_module(model)\n    model.zero_grad()\n",
}


def callers_of_net(folder, files):
    write(folder, LIBRARY | files)
    found = Callers(Project([folder])).of(str(folder / "lib/models/net.py"))
    return {os.path.relpath(path, folder).replace(os.sep, "/") for path in found} - {"lib/models/__init__.py"}


@pytest.mark.parametrize(
    "files",
    [
        {"user.py": "from lib.models.net import Block\n"},
        {"user.py": "from lib.models import Block\n"},
        {"user.py": "import lib\nclass Mine(lib.Block): ...\n"},
        {"lib/models/user.py": "from . import Block\n"},
        {"relay.py": "from lib.models.net import Block\n", "user.py": "from relay import Block\n"},
        {"train.py": "from lib.tools import register\nregister('net')\n"},
    ],
)
def test_a_file_that_may_run_the_code_is_a_caller(tmp_path, files):
    assert callers_of_net(tmp_path, files) == set(files)


def test_a_module_that_only_registers_itself_or_uses_a_namesake_is_no_caller(tmp_path):
    assert callers_of_net(tmp_path, {"lib/models/user.py": "from ..layers import Block\n"}) == set()
