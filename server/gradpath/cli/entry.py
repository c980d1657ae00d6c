"""Choosing the subcommand, and turning failures into exit statuses."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from gradpath import __version__
from gradpath.cli.terminal import CommandError, complain

_COMMANDS = {
    "check": "find and repair what keeps a model from learning, without running it",
    "run": "run a file or a function, and say whether it learns and why not",
    "rule": "list the rules, or explain one",
    "server": "serve an editor: LSP on standard input and output",
}
_FAILED = 2
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        args = _parse(arguments)
        status: int = args.subcommand(args)
        sys.stdout.flush()
    except CommandError as error:
        complain(f"error: {error}")
        return _FAILED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python's last flush complains too.
        return _FAILED
    except Exception:
        import traceback

        traceback.print_exc()
        complain("error: gradpath failed. Please report this, with the traceback above.")
        return _FAILED
    return status


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    """Paths may stand on both sides of an option, where argparse takes only the first run of them."""
    parser = _parser(arguments[0] if arguments else None)
    args, rest = parser.parse_known_args(arguments)
    if "paths" in args and not any(each.startswith("-") for each in rest):
        args.paths = [*args.paths, *rest]
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    return args


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gradpath", description="Shows why a PyTorch model does not learn.")
    parser.add_argument("--version", action="version", version=f"gradpath {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name == chosen:  # Start-up pays for one subcommand's imports.
            module = importlib.import_module(f"gradpath.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(subcommand=module.run)
    return parser
