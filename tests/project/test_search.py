"""Searching a project's text, before and after it has been asked often enough to get an index."""

from gradpath.project import Project
from gradpath.project.word_index import WordIndex

TEXTS = {
    "a.py": "from models.net import Net\nclass Größe(Net): ...\n",
    "b.py": "import subnet as net\ndef build(x): return net.Net10(x)\n",
    "c.py": "",
}


def test_every_part_of_a_text_is_found_in_just_the_files_that_hold_it(tmp_path):
    for name, text in TEXTS.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    project, near = Project([tmp_path]), str(tmp_path / "a.py")
    parts = {text[start : start + size] for text in TEXTS.values() for start in range(len(text)) for size in range(12)}
    assert len(parts) > 500
    for part in sorted({*parts, "absent", "Net import"}):
        assert project.search(near, part) == tuple(str(tmp_path / name) for name in TEXTS if part in TEXTS[name])

    (tmp_path / "c.py").write_text("absent = Net\n")
    project.rescan()
    assert project.search(near, "absent") == (str(tmp_path / "c.py"),)


def test_the_index_narrows_a_search_to_the_files_with_its_rarest_word():
    index = WordIndex({name: text.encode() for name, text in TEXTS.items()})
    assert (index.candidates(b"import subn"), index.candidates(b"absent import")) == ({"b.py"}, set())
