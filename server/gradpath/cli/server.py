"""`gradpath server`."""

from __future__ import annotations

import argparse

from gradpath.lsp import serve


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="accepted for clients that pass it; it is the only mode")
    parser.add_argument("--clientProcessId", metavar="ID", help="accepted likewise; `initialize` names the process")


def run(args: argparse.Namespace) -> int:
    serve()
