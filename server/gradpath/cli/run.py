"""`gradpath run`: its options, and showing the result."""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import shlex
import signal
import sys
import time
from dataclasses import replace

from gradpath import runtime
from gradpath.cli.terminal import CommandError, complain
from gradpath.present import runs
from gradpath.present.terminal import Palette, is_terminal
from gradpath.project.configuration import Configuration
from gradpath.project.environment import InterpreterError, find_interpreter
from gradpath.project.settings import SettingsError
from gradpath.runtime import Listener, RunError, RunRequest, RunResult, Status
from gradpath.runtime.launch.progress import WAITING
from gradpath.runtime.request import DEFAULT_STEPS, LONGEST_PREPARATION, LONGEST_TRAINING
from gradpath.runtime.results.judgement import Judgement
from gradpath.runtime.results.report import as_json
from gradpath.runtime.results.result import Verdict

_LOG_SECONDS = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.usage = "%(prog)s [options] (FILE[::QUALNAME] | -m MODULE) [-- ARGS]"
    what = parser.add_mutually_exclusive_group(required=True)
    a_file = "a script or notebook, or a function in one: model.py::Net.forward"
    what.add_argument("target", nargs="?", metavar="FILE[::QUALNAME]", help=a_file)
    what.add_argument("-m", dest="module", metavar="MODULE", help="a module, as for python -m; its arguments follow --")
    add("--call", metavar="EXPR", help="how to call the function; it is remembered, and '' forgets it")
    add("--device", help="auto (the default), cpu, cuda, cuda:N or mps")
    how_many = "steps for each optimizer; auto (the default) is 3, or more while they are cheap; all is to the end"
    add("--steps", type=_steps, metavar="N", help=how_many)
    patience = f"{LONGEST_PREPARATION:g} until the first backward call, then {LONGEST_TRAINING:g}"
    add("--timeout", type=_seconds, metavar="SECONDS", help=f"stop after so long (default: {patience})")
    add("--python", metavar="PATH", help="the interpreter, or virtual environment, that has torch")
    add("--output-format", choices=("full", "json", "html"), default="full")
    _keep_script_arguments(parser)


def run(args: argparse.Namespace) -> int:
    configuration = Configuration()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # The run is cleared up before we go.
    try:
        result = _run_asking(request := _request(args, configuration))
        judgement = Judgement.of(result, request.anchor, configuration)
    except (RunError, SettingsError, InterpreterError) as error:
        raise CommandError(error) from error
    if args.output_format == "json":
        print(json.dumps(as_json(judgement), indent=2))
    elif args.output_format == "html":
        from gradpath.present import picture

        print(picture.of_run(judgement, args.target or args.module))
    else:
        print(runs.full(judgement, Palette(sys.stdout)))
    return list(Verdict).index(judgement.verdict)


def _keep_script_arguments(parser: argparse.ArgumentParser) -> None:
    """Hide `--` and what follows from argparse, whose handling of it depends on the version of Python."""
    parse = parser.parse_known_args

    def parse_before_dashes(args: list[str], namespace: argparse.Namespace | None) -> object:
        end = args.index("--") if "--" in args else len(args)
        parser.set_defaults(script_arguments=tuple(args[end + 1 :]))
        return parse(args[:end], namespace)

    setattr(parser, "parse_known_args", parse_before_dashes)  # noqa: B010 - mypy forbids the assignment


def _split(target: str) -> tuple[str, str | None]:
    file, separator, qualname = target.rpartition("::")
    return (file, qualname or None) if separator else (target, None)


def _request(args: argparse.Namespace, configuration: Configuration) -> RunRequest:
    if args.module is not None and args.call is not None:
        raise RunError("--call needs a file, and not -m")
    request = RunRequest(*_split(args.target or ""), args.call, module=args.module, arguments=args.script_arguments)
    if not (request.file or request.module):
        raise RunError("name a file, or a module with -m")
    defaults = configuration.settings(request.anchor).run
    return replace(
        request,
        device=args.device or defaults.device or "auto",
        steps=args.steps or defaults.steps or DEFAULT_STEPS,
        timeout=args.timeout or defaults.timeout,
        python=find_interpreter(args.python),
    )


def _run_asking(request: RunRequest) -> RunResult:
    while (result := _run_showing_progress(request)).status is Status.NEEDS_ARGUMENTS:
        reason, suggestion = result.notes[-1], result.call or ""
        if not all(stream.isatty() for stream in (sys.stdin, sys.stdout)):
            raise RunError(f"{reason} Complete this and pass it: --call {shlex.quote(suggestion)}")
        complain(reason)
        request = replace(request, call=_ask(suggestion))
    return result


def _ask(suggestion: str) -> str:
    try:
        import readline

        readline.set_startup_hook(lambda: readline.insert_text(suggestion))
    except ImportError:
        complain(f"for example: {suggestion}")
    with contextlib.suppress(EOFError):
        if answer := input("Call it as: ").strip():
            return answer
    raise RunError("no call was given")


def _run_showing_progress(request: RunRequest) -> RunResult:
    """Run the program. On a terminal, progress takes the last line, unless the program has left that unfinished.

    Elsewhere only a long wait for training is logged.
    """
    erase = "\r\x1b[K" if is_terminal(sys.stderr) else ""
    line_is_ours, last_line = True, time.monotonic()

    def write(output: str) -> None:
        print(f"{erase if line_is_ours else ''}{output}", end="", file=sys.stderr, flush=True)

    def progress(message: str) -> None:
        nonlocal last_line
        if erase and line_is_ours:
            write(f"{message}...")
        elif message.startswith(WAITING) and line_is_ours and time.monotonic() > last_line + _LOG_SECONDS:
            last_line = time.monotonic()
            write(f"gradpath: {message}\n")

    def output(printed: str) -> None:
        nonlocal line_is_ours
        write(printed)
        line_is_ours = printed.endswith("\n")

    try:
        return runtime.run(request, Listener(progress, output))
    finally:
        write("" if line_is_ours else "\n")


def _steps(text: str) -> int | str:
    if text in ("auto", "all"):
        return text
    if text.isdecimal() and int(text) > 0:
        return int(text)
    raise argparse.ArgumentTypeError(f"expected a whole number above 0, auto or all, not {text!r}")


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected a number of seconds above 0, not {text!r}")
