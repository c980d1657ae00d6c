import * as vscode from "vscode";
import { showAnnotations } from "./annotations";
import { offerExample } from "./example";
import { followLinks } from "./links";
import { showLoops } from "./loops";
import { showPictures } from "./picturePanel";
import { onInterpreterChange } from "./python/changes";
import { offerRuns } from "./runs";
import { Server } from "./server";
import { showStatus } from "./status";

let running: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("gradpath", { log: true });
  const server = new Server(context.extensionPath, log);
  running = server;
  context.subscriptions.push(
    log,
    showStatus(server),
    showAnnotations(server, context.extensionUri),
    followLinks(),
    showLoops(server),
    offerRuns(server),
    showPictures(server),
    onInterpreterChange(() => server.refresh()),
    vscode.commands.registerCommand("gradpath.restart", () => server.restart()),
    vscode.commands.registerCommand("gradpath.showLog", () => log.show()),
    offerExample(server, context),
  );
  server.refresh();
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}
