"""Quick fixes, suppressing a line, and fixing a whole file."""

from __future__ import annotations

import asyncio
from functools import partial
from itertools import count

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from gradpath.check import Report
from gradpath.lsp.messages.diagnostic import as_diagnostic
from gradpath.lsp.messages.workspace_edit import client_previews, workspace_edit
from gradpath.lsp.server import Server
from gradpath.lsp.workspace.actions import FIX_ALL, FIX_NOTEBOOK, QUICK_FIX, Action, fix_everything, quick_fixes
from gradpath.lsp.workspace.open_files import OpenFile
from gradpath_rules.fixes.document import ParserMissing, Unfixable

_REMEMBERED_ACTIONS = 500
_SAVE_SECONDS = 1
"""The longest that fix-all holds up a save for the file's callers."""
_ONLY_UNSAFE = (
    "Fix-all changed nothing, as the fixes here change what the program computes. "
    "Apply them as quick fixes, or set `unsafe-fixes`."
)
_ONLY_MANUAL = "Fix-all changed nothing, as the fixes here need your choice. Apply them as quick fixes."


class Outdated(Exception):
    """The text has changed since the action was listed."""


class CodeActions:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._numbers = count()
        self._unresolved: dict[int, tuple[OpenFile, Action]] = {}

    async def for_range(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        if (file := self._server.files.with_document(params.text_document.uri)) is None:
            return []
        checks = self._server.checks
        is_for_all = _asks_for(params, FIX_ALL) or _asks_for(params, FIX_NOTEBOOK)

        def suffices(reports: list[Report]) -> bool:
            return not is_for_all and not any(map(checks.is_kept, self._reports_at(file, reports, params)))

        is_for_save = is_for_all and params.context.trigger_kind == types.CodeActionTriggerKind.Automatic
        try:
            reports = await asyncio.wait_for(
                checks.complete(file.path, suffices), _SAVE_SECONDS if is_for_save else None
            )
        except asyncio.TimeoutError:
            reports = await checks.settled(file.path)
        if not self._is_current(file):
            return []
        code_actions = []
        for action in self._actions(file, reports, params):
            code_action = types.CodeAction(action.title, action.kind)
            if action.is_preferred and not self._server.client_declines(
                "text_document.code_action.is_preferred_support"
            ):
                code_action.is_preferred = True
            code_action.diagnostics = [as_diagnostic(self._server, action.report)] if action.report else None
            try:
                if self._client_resolves():
                    code_action.data = self._remember(file, action)
                else:
                    code_action.edit = await self._edit(file, action)
            except ParserMissing as error:
                self._server.complain(str(error))
            except (Unfixable, Outdated):
                continue
            else:
                code_actions.append(code_action)
        return code_actions

    async def resolve(self, code_action: types.CodeAction) -> types.CodeAction:
        try:
            if code_action.edit is None:
                if not isinstance(code_action.data, int) or code_action.data not in self._unresolved:
                    raise Outdated
                code_action.edit = await self._edit(*self._unresolved[code_action.data])
        except Outdated:
            raise JsonRpcException("the file has changed", types.LSPErrorCodes.ContentModified) from None
        except Unfixable as error:
            self._server.warn(f"This fix cannot be made here: {error}")
            # An action must have an edit, even if that does nothing.
            code_action.edit = workspace_edit(self._server, {})
        return code_action

    def _actions(self, file: OpenFile, reports: list[Report], params: types.CodeActionParams) -> list[Action]:
        actions = list(quick_fixes(self._reports_at(file, reports, params))) if _asks_for(params, QUICK_FIX) else []
        # On saving a notebook, an editor asks each cell for the first kind, and one cell for the second.
        if _asks_for(params, FIX_ALL):
            actions += self._fix_all(file, reports, file.cell_of(params.text_document.uri), FIX_ALL, params)
        if _asks_for(params, FIX_NOTEBOOK) and file.is_notebook:
            actions += self._fix_all(file, reports, None, FIX_NOTEBOOK, params)
        return actions

    def _fix_all(
        self, file: OpenFile, reports: list[Report], cell: int | None, kind: str, params: types.CodeActionParams
    ) -> list[Action]:
        server, checks = self._server, self._server.checks
        reports = [report for report in reports if cell in (None, report.place.cell)]
        allowed = server.folders.of(file.path).configuration.settings(file.path).unsafe_fixes
        fix = partial(fix_everything, file.path, cell=cell, kind=kind, presumed=checks.verdict(file.path) is not None)
        if any(report.bulk_fix(allowed) for report in reports):
            return [fix(checks.finders_of(file.path))]
        # A save must neither ask nor speak.
        if params.context.trigger_kind == types.CodeActionTriggerKind.Invoked:
            if any(report.bulk_fix(unsafe=True) for report in reports):
                if client_previews(server):
                    return [fix(checks.finders_of(file.path), unsafe=True)]
                server.complain(_ONLY_UNSAFE)  # Once, since some clients mark a save as the user's own request.
            elif any(report.fixes for report in reports):
                (server.tell if server.client_is_extension else server.complain)(_ONLY_MANUAL)
        # Fix-all may run at every save, and should not check whole programs for nothing.
        return [fix([])] if any(report.fixes for report in reports) else []

    def _reports_at(self, file: OpenFile, reports: list[Report], params: types.CodeActionParams) -> list[Report]:
        """The reports that the range touches, or failing that, those on its lines."""
        cell, wanted = file.cell_of(params.text_document.uri), params.range
        ranges = [
            (report, self._server.positions.range(report.place)) for report in reports if report.place.cell == cell
        ]
        touched = [report for report, own in ranges if own.start <= wanted.end and wanted.start <= own.end]
        return touched or [
            r for r, own in ranges if own.start.line <= wanted.end.line and wanted.start.line <= own.end.line
        ]

    def _client_resolves(self) -> bool:
        properties = self._server.client_supports("text_document.code_action.resolve_support.properties")
        return bool(self._server.client_supports("text_document.code_action.data_support")) and "edit" in (
            properties or ()
        )

    def _remember(self, file: OpenFile, action: Action) -> int:
        number = next(self._numbers)
        self._unresolved[number] = file, action
        self._unresolved.pop(number - _REMEMBERED_ACTIONS, None)
        return number

    def _is_current(self, file: OpenFile) -> bool:
        return self._server.files.at(file.path) == file

    async def _edit(self, file: OpenFile, action: Action) -> types.WorkspaceEdit:
        checks = self._server.checks
        # A fix is made of positions, so it holds only while its report does, on the very text that was checked.
        if not self._is_current(file) or (action.report and not await self._holds(action.report)):
            raise Outdated
        changes = await checks.in_project(file.path, action.build, whole=action.report is None)
        if (action.report and not await self._holds(action.report)) or not self._is_current(file):
            raise Outdated
        if unseen := [path for path, (old, _) in changes.items() if not checks.saw(path, old)]:
            checks.disk_changed(unseen, of_layout=False)
            raise Outdated
        return workspace_edit(self._server, changes, action.needs_preview)

    async def _holds(self, report: Report) -> bool:
        return report in await self._server.checks.complete(report.place.path, lambda reports: report in reports)


def _asks_for(params: types.CodeActionParams, kind: str) -> bool:
    wanted = map(_text, params.context.only or [QUICK_FIX])
    return any(not each or f"{kind}.".startswith(f"{each}.") for each in wanted)  # The empty kind holds all.


def _text(kind: types.CodeActionKind | str) -> str:
    return kind.value if isinstance(kind, types.CodeActionKind) else kind


def register(server: Server) -> None:
    actions = CodeActions(server)
    options = types.CodeActionOptions([QUICK_FIX, FIX_ALL, FIX_NOTEBOOK], resolve_provider=True)

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, options)
    async def code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        return await actions.for_range(params)

    @server.feature(types.CODE_ACTION_RESOLVE)
    async def resolve(code_action: types.CodeAction) -> types.CodeAction:
        return await actions.resolve(code_action)
