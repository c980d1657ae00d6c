"""`--quick`, which keeps a fixed sample of the slow tests and all of the others."""

from collections import Counter
from pathlib import Path

# With N, every Nth test is kept, and with 0 none. The longest prefix decides.
STRIDES = {
    "cli/test_limits.py": 0,
    "cli/test_whole_project.py": 4,
    "corpus/": 5,
    "corpus/test_on_torch.py": 15,
    "lsp/": 12,
    "packaging/test_install.py": 0,
    "present/test_picture.py": 0,
    "projects/": 5,
    "properties/": 7,
    "rules/test_examples_on_torch.py": 5,
    "run/": 0,
    "run/test_command.py": 4,
    "run/test_training.py": 12,
    "run/test_python.py": 7,
    "semantics/test_operator_table.py": 0,
    "source/test_recovery.py": 3,
    "test_examples.py": 4,
    "test_planted_benchmark.py": 0,
}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run a sample of the slow tests, and all the others")


def pytest_collection_modifyitems(config, items):
    seen = Counter()

    def is_kept(item):
        path = item.path.relative_to(Path(__file__).parent).as_posix()
        prefix = max(filter(path.startswith, STRIDES), key=len, default=None)
        stride = STRIDES.get(prefix, 1)
        seen[prefix] += 1
        return stride > 0 and (seen[prefix] - 1) % stride == 0

    if config.getoption("--quick"):
        items[:] = filter(is_kept, items)
