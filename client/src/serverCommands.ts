import * as vscode from "vscode";
import { ExecuteCommandRequest } from "vscode-languageclient/node";
import type { Server } from "./server";

/** Runs one of the server's own commands. */
export async function execute<T>(server: Server, command: string, argument: object = {}): Promise<T | null> {
  if (!server.client || server.health !== "running") {
    vscode.window.showWarningMessage("gradpath is not running yet. Its status item says why.");
    return null;
  }
  return server.client.sendRequest(ExecuteCommandRequest.type, { command, arguments: [argument] });
}

/** Makes an editor command that runs one of the server's on the active document and its cursor. */
export function commandAtCursor(server: Server, id: string, command: string, fields: object = {}): vscode.Disposable {
  return vscode.commands.registerCommand(id, () => {
    const cursor = activeCursor();
    if (!cursor) {
      vscode.window.showInformationMessage("gradpath: Put the cursor in a Python file first.");
      return null;
    }
    const { line, character } = cursor.position;
    return execute(server, command, { uri: cursor.uri.toString(), position: { line, character }, ...fields });
  });
}

/** In a notebook, a cell may be selected without being edited, or hold Markdown. The next Python cell then stands in. */
function activeCursor(): { uri: vscode.Uri; position: vscode.Position } | undefined {
  const editor = vscode.window.activeTextEditor;
  if (editor?.document.languageId === "python") return { uri: editor.document.uri, position: editor.selection.active };
  const notebook = vscode.window.activeNotebookEditor;
  const cells = notebook?.notebook.getCells().filter(({ document }) => document.languageId === "python") ?? [];
  const cell = cells.find(({ index }) => index >= (notebook?.selection.start ?? 0)) ?? cells.at(-1);
  if (!cell) return undefined;
  const shown = vscode.window.visibleTextEditors.find(({ document }) => document === cell.document);
  return { uri: cell.document.uri, position: shown?.selection.active ?? new vscode.Position(0, 0) };
}
