"""One-line faults planted in public training repositories. Run `python -m benchmarks.planted --help`."""


class BenchmarkError(Exception):
    """Something that would make the score meaningless."""
