import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";
import { launchArguments } from "./launchArguments";
import type { Server } from "./server";
import { commandAtCursor, execute } from "./serverCommands";

interface Question {
  title: string;
  prompt: string;
  value: string;
  /** The URI of the script, if the question is for its command-line arguments. */
  script?: string;
}

/** The commands that start and end runs. The lenses need nothing from here: they are the server's own. */
export function offerRuns(server: Server): vscode.Disposable {
  return vscode.Disposable.from(
    server.onDidCreateClient(answerQuestions),
    commandAtCursor(server, "gradpath.runAtCursor", "gradpath.run"),
    commandAtCursor(server, "gradpath.runWithArguments", "gradpath.run", { ask: true }),
    vscode.commands.registerCommand("gradpath.cancelRun", () => execute(server, "gradpath.cancel")),
    vscode.commands.registerCommand("gradpath.clearResults", () => execute(server, "gradpath.clear")),
  );
}

function answerQuestions(client: LanguageClient): void {
  client.registerFeature({
    // Without this, the server sends none of its `gradpath/...` messages.
    fillClientCapabilities: (capabilities) => {
      capabilities.experimental = { ...capabilities.experimental, gradpath: true };
    },
    initialize: () => {},
    getState: () => ({ kind: "static" }),
    clear: () => {},
  });
  client.onRequest("gradpath/ask", ask);
}

async function ask({ title, prompt, value, script }: Question): Promise<string | null> {
  const offers = script ? launchArguments(vscode.Uri.parse(script)) : [];
  if (offers.length > 0) {
    const items = offers.map(({ name, line }) => ({ label: name, description: "launch.json", detail: line, line }));
    const typing = { label: "Type the arguments…", description: "", detail: value, line: undefined };
    const picked = await vscode.window.showQuickPick([...items, typing], {
      title,
      placeHolder: prompt,
      ignoreFocusOut: true,
    });
    if (!picked) {
      return null;
    }
    // A variable that only the debugger can fill in is left for the user to replace.
    if (picked.line !== undefined && !picked.line.includes("${")) {
      return picked.line;
    }
    value = picked.line ?? value;
  }
  // A prompt reads `[text](command:...)` as a link, and this one may quote the program's own exception.
  const options = { title, prompt: prompt.replaceAll("](", "] ("), value, ignoreFocusOut: true };
  return (await vscode.window.showInputBox(options)) ?? null;
}
