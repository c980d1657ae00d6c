import * as vscode from "vscode";
import type { Location } from "vscode-languageclient/node";
import type { Server } from "./server";
import { commandAtCursor, execute } from "./serverCommands";

interface Picture {
  title: string;
  /** A whole page, with a content policy of its own. */
  html: string;
}

/** One panel, which shows whichever picture was asked for last. */
class PicturePanel {
  private panel: vscode.WebviewPanel | undefined;
  private title = "";
  private sourceColumn: vscode.ViewColumn | undefined;

  constructor(private readonly server: Server) {}

  show(picture: Picture): void {
    this.sourceColumn = vscode.window.activeTextEditor?.viewColumn ?? vscode.window.activeNotebookEditor?.viewColumn;
    this.panel ??= this.create();
    this.update(picture);
    this.panel.reveal(undefined, true);
  }

  /** A panel that was closed stays closed. */
  update({ title, html }: Picture): void {
    if (!this.panel) return;
    this.title = title;
    this.markOutdated(false);
    this.panel.webview.html = html;
  }

  markOutdated(outdated: boolean): void {
    if (this.panel) this.panel.title = outdated ? `Out of date: ${this.title}` : this.title;
  }

  dispose(): void {
    this.panel?.dispose();
  }

  private create(): vscode.WebviewPanel {
    const beside = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    const panel = vscode.window.createWebviewPanel("gradpath.picture", "", beside, {
      enableScripts: true,
      enableForms: false,
      localResourceRoots: [],
      retainContextWhenHidden: true, // Or a look at another tab would undo the folding and zooming.
    });
    panel.webview.onDidReceiveMessage((link) => this.follow(link));
    panel.onDidDispose(() => {
      this.panel = undefined;
    });
    return panel;
  }

  /** The server knows where the line has moved to, and answers only for the picture's own files. */
  private async follow(link: object): Promise<void> {
    const location = await execute<Location>(this.server, "gradpath.locate", link);
    if (!location) return;
    const { line, character } = location.range.start;
    await vscode.window.showTextDocument(vscode.Uri.parse(location.uri), {
      selection: new vscode.Range(line, character, line, character),
      viewColumn: this.sourceColumn ?? vscode.ViewColumn.One,
    });
  }
}

export function showPictures(server: Server): vscode.Disposable {
  const panel = new PicturePanel(server);
  return vscode.Disposable.from(
    panel,
    // Another server would know nothing of the picture, and so not say when it is out of date.
    server.onDidChangeHealth(() => server.health !== "running" && panel.dispose()),
    server.onDidCreateClient((client) => {
      client.onNotification("gradpath/showPicture", (picture: Picture) => panel.show(picture));
      client.onNotification("gradpath/updatePicture", (picture: Picture) => panel.update(picture));
      client.onNotification("gradpath/pictureOutdated", ({ outdated }) => panel.markOutdated(outdated));
    }),
    commandAtCursor(server, "gradpath.showPicture", "gradpath.picture"),
    commandAtCursor(server, "gradpath.whyNoGradient", "gradpath.why"),
  );
}
