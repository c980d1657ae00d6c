from pathlib import Path

from extension import stage

ROOT = Path(__file__).parents[2]


def test_the_extension_holds_the_files_that_the_server_reads_and_never_imports(tmp_path, monkeypatch):
    bundled = {place: source for place, source in stage.CONTENTS.items() if place.startswith("bundled/")}
    monkeypatch.setattr(stage, "CONTENTS", bundled)  # The rest needs the client to be built.
    monkeypatch.setattr(stage, "notices", lambda *_: "")
    (tmp_path / "libraries").mkdir()
    stage.stage(ROOT, tmp_path / "libraries", tmp_path / "extension")

    for pattern in ("semantics/stubs/*.py", "semantics/*.json"):
        due = {path.name for path in (ROOT / "server/gradpath").glob(pattern)}
        assert {path.name for path in (tmp_path / "extension/bundled/libs/gradpath").glob(pattern)} == due != set()
