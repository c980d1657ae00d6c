import * as vscode from "vscode";
import { pickLoop } from "./loopList";
import type { Server } from "./server";

interface Counts {
  followed: number;
  total: number;
}

/** Shows how many of the active file's training loops were followed down to their parameters. */
export function showLoops(server: Server): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("loops", vscode.StatusBarAlignment.Right);
  item.name = "gradpath: Training Loops";
  item.command = "gradpath.showLoops";
  const counted = new Map<string, Counts>();

  function update(): void {
    const counts = counted.get(activeFile()?.toString() ?? "");
    if (counts) {
      Object.assign(item, look(counts));
      item.show();
    } else item.hide();
  }

  return vscode.Disposable.from(
    item,
    server.onDidCreateClient((client) =>
      client.onNotification("gradpath/loopsCounted", ({ uri, counts }: { uri: string; counts?: Counts | null }) => {
        const key = vscode.Uri.parse(uri).toString();
        if (counts) counted.set(key, counts);
        else counted.delete(key);
        update();
      }),
    ),
    server.onDidChangeHealth(() => {
      if (server.health !== "running") counted.clear();
      update();
    }),
    vscode.window.onDidChangeActiveTextEditor(update),
    vscode.window.onDidChangeActiveNotebookEditor(update),
    vscode.commands.registerCommand("gradpath.showLoops", () => {
      const file = activeFile();
      if (file) return pickLoop(server, file);
      return vscode.window.showInformationMessage("gradpath: Open a Python file first.");
    }),
  );
}

function activeFile(): vscode.Uri | undefined {
  const document = vscode.window.activeTextEditor?.document;
  const script = document?.languageId === "python" ? document.uri : undefined;
  return vscode.window.activeNotebookEditor?.notebook.uri ?? script;
}

function look({ followed, total }: Counts): { text: string; tooltip: string } {
  if (total === 0) {
    return {
      text: "$(info) No training loop",
      tooltip: "gradpath found no training loop that uses this file, so its models and losses are judged on their own.",
    };
  }
  const loops = total === 1 ? "loop" : "loops";
  const advice = followed < total ? " It may miss faults in the rest. Click to see where they were lost." : "";
  return {
    text: `$(${followed < total ? "question" : "sync"}) ${followed} of ${total} ${loops} followed`,
    tooltip: `gradpath followed ${followed} of ${total} training ${loops} down to the parameters.${advice}`,
  };
}
