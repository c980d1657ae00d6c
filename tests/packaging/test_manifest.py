import json
from pathlib import Path

import gradpath

ROOT = Path(__file__).parents[2]


def test_the_extension_and_the_server_have_one_version():
    manifest, lock = (json.loads((ROOT / name).read_text()) for name in ("package.json", "package-lock.json"))
    assert manifest["version"] == lock["version"] == lock["packages"][""]["version"] == gradpath.__version__
