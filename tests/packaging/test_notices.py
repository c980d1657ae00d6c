import json

import pytest

from extension.notices import notices
from support.programs import write

BUNDLE = {
    "libs/old-1.0.dist-info/LICENSE": "Terms beside the metadata",
    "libs/new-2.0.dist-info/licenses/LICENSE.txt": "Terms in a folder",
    "libs/jedi/third_party/typeshed/LICENSE": "Terms of the stubs",
    "node_modules/@scope/used/License.txt": "Terms of the client",
    "node_modules/@dagrejs/dagre/LICENSE": "Terms of the layout",
    "node_modules/@dagrejs/graphlib/LICENSE": "Terms of its graphs",
    "node_modules/unused/LICENSE": "Terms of a build tool",
    "client/dist/meta.json": json.dumps({"inputs": {"node_modules/@scope/used/lib/main.js": {}, "client/a.ts": {}}}),
}


def test_every_bundled_library_is_named_with_its_licence(tmp_path):
    write(tmp_path, BUNDLE)
    text = notices(tmp_path, tmp_path / "libs")
    assert {"old-1.0", "new-2.0", "@scope/used"} <= set(text.splitlines())
    assert [name for name, content in BUNDLE.items() if content in text] == list(BUNDLE)[:6]


def test_a_library_with_no_licence_stops_the_build(tmp_path):
    write(tmp_path, BUNDLE | {"libs/bare-3.0.dist-info/METADATA": ""})
    with pytest.raises(RuntimeError, match=r"bare-3\.0 comes with no licence"):
        notices(tmp_path, tmp_path / "libs")
