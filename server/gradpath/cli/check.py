"""`gradpath check`: its options."""

from __future__ import annotations

import argparse
from functools import cache

from gradpath.check.deep_stack import DeepStack
from gradpath.cli.checking import CheckRun
from gradpath.cli.interruptions import waiting_for_writes
from gradpath.cli.options import positive_integer
from gradpath.cli.terminal import CommandError
from gradpath.present.formats import FORMATS
from gradpath.project.baseline import BASELINE_FILE
from gradpath.project.environment import InterpreterError
from gradpath.project.settings import Codes, SettingsError, parse_codes

_stack = cache(DeepStack)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="files or folders (default: the working folder); - is standard input")
    add("--fix", action="store_true", help="apply safe fixes, until none is left")
    add("--unsafe-fixes", action="store_true", help="with --fix or --diff, also those that change behaviour")
    add("--diff", action="store_true", help="print what --fix would change, and change nothing")
    add("--select", type=_codes, action="extend", metavar="CODES", help="only these rules, their hints included")
    add("--ignore", type=_codes, action="extend", metavar="CODES", help="not these rules")
    add("--output-format", choices=FORMATS, default="full")
    add("--jobs", type=positive_integer, metavar="N", help="processes to use (default: up to one a core)")
    add("--no-cache", action="store_true", help="neither read nor write cached results")
    add("--python", metavar="PATH", help="the interpreter, or virtual environment, whose packages the code imports")
    add("--stdin-filename", metavar="PATH", help="read standard input as if it were this file")
    add("--force-exclude", action="store_true", help="apply the exclude setting to named files too")
    add("--write-baseline", action="store_true", help=f"accept today's findings, in {BASELINE_FILE}")
    add("--no-baseline", action="store_true", help="also report the findings that the baseline accepts")
    add("-v", "--verbose", action="store_true", help="say where training loops were lost or work was cut short")


def run(args: argparse.Namespace) -> int:
    try:
        with waiting_for_writes():
            return _stack().submit(lambda: CheckRun(args).run()).result()
    except (SettingsError, InterpreterError) as error:
        raise CommandError(error) from error


def _codes(text: str) -> Codes:
    try:
        return parse_codes(text.replace(",", " ").split() or [text])
    except SettingsError as error:
        raise argparse.ArgumentTypeError(error) from error
