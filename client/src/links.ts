import * as vscode from "vscode";

/** A hover quotes the user's code, so it may run only the command that moves the cursor. */
export const TRUSTED_LINKS = { enabledCommands: ["gradpath.reveal"] };

/** The commands behind the server's links: to a line in a hover, and to a rule's page in a diagnostic. */
export function followLinks(): vscode.Disposable {
  return vscode.Disposable.from(
    vscode.commands.registerCommand("gradpath.reveal", (uri: string, line: number, character: number) =>
      vscode.window.showTextDocument(vscode.Uri.parse(uri), {
        selection: new vscode.Range(line, character, line, character),
      }),
    ),
    vscode.commands.registerCommand("gradpath.showRule", (uri: string) => showRule(vscode.Uri.parse(uri))),
  );
}

async function showRule(page: vscode.Uri): Promise<void> {
  try {
    await vscode.commands.executeCommand("markdown.showPreviewToSide", page);
  } catch {
    // The built-in Markdown extension can be disabled.
    await vscode.window.showTextDocument(page);
  }
}
