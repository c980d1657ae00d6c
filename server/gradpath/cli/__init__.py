"""The command line. Each subcommand's module has `add_arguments(parser)` and `run(args) -> int`."""

from gradpath.cli.entry import main

__all__ = ["main"]
