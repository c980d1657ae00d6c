import { readFile } from "node:fs/promises";
import * as vscode from "vscode";
import type { Server } from "./server";

/** The walkthrough's buttons. They share one faulty program, in an untitled buffer where fixes can be tried freely. */
export function offerExample(server: Server, context: vscode.ExtensionContext): vscode.Disposable {
  let example: vscode.TextDocument | undefined;

  async function open(): Promise<vscode.TextEditor> {
    const content = await readFile(context.asAbsolutePath("examples/style_transfer.py"), "utf8");
    // One that was edited may no longer have its faults.
    if (!example || example.isClosed || example.getText() !== content) {
      example = await vscode.workspace.openTextDocument({ language: "python", content });
    }
    return vscode.window.showTextDocument(example);
  }

  /** Runs a command with the cursor on the tensor that the example fails to train. */
  async function demonstrate(command: string): Promise<void> {
    await server.refresh();
    const editor = await open();
    const position = editor.document.positionAt(editor.document.getText().search(/^.*requires_grad=True/m));
    editor.selection = new vscode.Selection(position, position);
    await vscode.commands.executeCommand(command);
  }

  return vscode.Disposable.from(
    vscode.commands.registerCommand("gradpath.openExample", async () => void (await open())),
    vscode.commands.registerCommand("gradpath.askInExample", () => demonstrate("gradpath.whyNoGradient")),
    vscode.commands.registerCommand("gradpath.traceExample", () => demonstrate("gradpath.runAtCursor")),
  );
}
