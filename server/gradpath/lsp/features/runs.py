"""Running the user's code, on a command and on nothing else."""

from __future__ import annotations

import asyncio
import os
import shlex
from dataclasses import replace
from functools import cached_property, partial

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from gradpath.check.deep_stack import DeepStack
from gradpath.lsp.messages.commands import CANCEL, CLEAR, RUN, Argument, add_command
from gradpath.lsp.messages.progress import Progress
from gradpath.lsp.run_results.observations import Observed, Running, Target
from gradpath.lsp.run_results.observing import ArgumentsNeeded, observe, title_of
from gradpath.lsp.server import Server
from gradpath.lsp.workspace.lookups import point_in
from gradpath.lsp.workspace.open_files import OpenFile
from gradpath.project.imports import is_inside
from gradpath.runtime import Listener, RunError, RunRequest, Spare, runnable_at
from gradpath.runtime.remembered import SCRIPT, remembered_call, remembered_failure
from gradpath.runtime.request import DEFAULT_STEPS
from gradpath.runtime.script_arguments import ScriptArguments

_ASK = "gradpath/ask"


class Runs:
    """The editor's runs. They go one at a time, for two would share one accelerator's memory."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._spare = Spare()
        self._arguments = ScriptArguments()

    @cached_property
    def _stack(self) -> DeepStack:
        return DeepStack()

    async def run(self, argument: Argument) -> str | None:
        """Run a file or a function, and return the summary, or None if there is no result."""
        file, cell = argument.document()
        qualname, call = argument.optional("qualname", str), argument.optional("call", str)
        if not self._server.trusted:
            self._server.warn("Nothing is run in a workspace that is not trusted.")
            return None
        if argument.optional("position", dict) is not None:
            position, positions = argument.position(), self._server.positions
            found = await self._server.lookups.ask(
                file, lambda source, *_: runnable_at(source, point_in(source, cell, position, positions)[0])
            )
            if found is None:
                return None
            qualname = found.qualname
        target = Target(file.path, qualname)
        failure = remembered_failure(file.path, qualname or SCRIPT) if call is None else None
        if argument.optional("ask", bool) or (failure and self._server.client_is_extension):
            if (answer := await self._ask_first(file, target, failure)) is None:
                return None
            call = self._accept(target, answer)
        try:
            return await self._run_asking(file, target, call)
        except RunError as error:
            self._server.tell(f"Cannot run {title_of(target)}: {error}", types.MessageType.Error)
            return None

    def cancel(self) -> None:
        if running := self._server.observations.running:
            running.cancelled.set()

    async def _run_asking(self, file: OpenFile, target: Target, call: str | None) -> str | None:
        while isinstance(
            outcome := await self._run_once(target, replace(self._request(target), call=call)), ArgumentsNeeded
        ):
            if not self._server.client_is_extension:
                command = shlex.join(["gradpath", "run", f"{file.path}::{target.qualname}", "--call"])
                advice = f"Complete this and run it once in a terminal: {command} {shlex.quote(outcome.suggestion)}"
                raise RunError(f"{outcome.reason} {advice}")
            prompt = f"{outcome.reason} {'Complete the call' if target.qualname else 'Give its arguments'}."
            if (answer := await self._ask(file, target, prompt, outcome.suggestion)) is None:
                return None
            call = self._accept(target, answer)
        if outcome is None:
            return None
        if not target.qualname and (line := self._arguments.line(target.path)):
            self._arguments.keep(target.path, line, outcome.early_failure)
        self._server.observations.put(outcome)
        self._server.checks.announce()  # Before the command's answer, for a client that waits for that.
        # A notification shows only its first line until it is expanded, so it does not repeat the lens.
        if words := [*([] if self._shows_lenses(target) else [f"{outcome.summary}."]), *outcome.notes]:
            self._server.tell(" ".join(words))
        return outcome.summary

    async def _run_once(self, target: Target, request: RunRequest) -> Observed | ArgumentsNeeded | None:
        observations, running = self._server.observations, Running(target)
        self.cancel()
        observations.set_running(running)
        progress = Progress(self._server, f"Running {title_of(target)}".replace("](", "] ("), running.cancelled)
        listener = Listener(progress.report, progress.write, running.cancelled.is_set)
        configuration, in_panel = self._server.folders.of(target.path).configuration, self._server.client_is_extension
        job = self._stack.submit(partial(observe, request, listener, configuration, in_panel, self._spare))
        try:
            outcome = await progress.follow(job)
            return None if running.cancelled.is_set() else outcome
        finally:
            running.cancelled.set()
            if observations.running is running:
                observations.set_running(None)

    def _request(self, target: Target) -> RunRequest:
        folder = self._server.folders.of(target.path)
        defaults = folder.configuration.settings(target.path).run
        return RunRequest(
            target.path,
            target.qualname,
            device=defaults.device or "auto",
            steps=defaults.steps or DEFAULT_STEPS,
            timeout=defaults.timeout,
            python=folder.python,
            arguments=self._arguments.words(target.path),
            buffers=self._server.files.contents(),
            directory=folder.path if is_inside(target.path, folder.roots) else os.path.dirname(target.path),
            can_ask=self._server.client_is_extension,
        )

    def _shows_lenses(self, target: Target) -> bool:
        wanted = self._server.folders.of(target.path).options.get("codeLens") is not False
        return wanted and self._server.client_supports("text_document.code_lens") is not None

    def _accept(self, target: Target, answer: str) -> str | None:
        """Returns the call, which the run remembers by itself. A script's arguments are remembered here."""
        if target.qualname:
            return answer
        self._arguments.keep(target.path, answer.strip())
        return None

    async def _ask_first(self, file: OpenFile, target: Target, failure: str | None) -> str | None:
        why = f"This failed last time ({failure.rstrip('.')}). " if failure else ""
        if target.qualname is None:
            return await self._ask(
                file, target, f"{why}The script's command-line arguments.", self._arguments.line(file.path)
            )
        last = self._server.observations.own(target.path)
        call = remembered_call(target.path, target.qualname) or (last and last.target == target and last.call)
        prompt = f"{why}An expression that calls it, in the file's namespace. An empty one forgets the last."
        return await self._ask(file, target, prompt, call or f"{target.qualname}()")

    async def _ask(self, file: OpenFile, target: Target, prompt: str, value: str) -> str | None:
        if not self._server.client_is_extension:
            return None
        question = {"title": f"Run {title_of(target)}", "prompt": prompt, "value": value}
        question |= {} if target.qualname else {"script": file.uri}
        try:
            # Shielded, because pygls 2 fails on the answer to a request that was cancelled.
            answer = await asyncio.shield(self._server.protocol.send_request_async(_ASK, question))
        except JsonRpcException:
            return None
        return answer if isinstance(answer, str) else None


def register(server: Server) -> None:
    runs = Runs(server)

    async def cancel(_: Argument) -> None:
        runs.cancel()

    async def clear(argument: Argument) -> None:
        server.observations.clear(argument.document()[0].path if argument.optional("uri", str) else None)

    def announce_soon() -> None:
        """Announce later, for it may be an announcement that has just found the results out of date."""
        asyncio.get_running_loop().call_soon(server.checks.announce)

    add_command(server, RUN, runs.run)
    add_command(server, CANCEL, cancel)
    add_command(server, CLEAR, clear)
    server.checks.other_results.append(server.observations.findings)
    server.checks.listeners.append(server.observations.follow)
    server.observations.listeners.append(announce_soon)
    server.on_exit.append(runs.cancel)
