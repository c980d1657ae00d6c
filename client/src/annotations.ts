import * as vscode from "vscode";
import { ExecuteCommandRequest, type LanguageClient } from "vscode-languageclient/node";
import { TRUSTED_LINKS } from "./links";
import type { Server } from "./server";

type Tone = "cause" | "victim" | "quiet";

interface Annotation {
  line: number;
  tone: Tone;
  label: string;
  /** Markdown. */
  details: string;
}

/** Lets an edit reach the server first, and makes one request of a burst of changes. */
const SETTLE_MS = 60;

/** Draws what the last run saw at the end of each line. Faults also get a colour and a mark in the gutter. */
export function showAnnotations(server: Server, extension: vscode.Uri): vscode.Disposable {
  const styles: Record<Tone, vscode.TextEditorDecorationType> = {
    cause: loud("cause", extension),
    victim: loud("victim", extension),
    quiet: vscode.window.createTextEditorDecorationType({ after: text("quiet") }),
  };
  let timer: NodeJS.Timeout | undefined;

  async function draw(editor: vscode.TextEditor): Promise<void> {
    const { document } = editor;
    const version = document.version;
    const found = await annotationsOf(server, document);
    if (version !== document.version) return drawSoon();
    for (const [tone, style] of Object.entries(styles)) {
      const own = found.filter((each) => each.tone === tone && each.line < document.lineCount);
      editor.setDecorations(
        style,
        own.map((each) => decoration(each, document)),
      );
    }
  }

  function drawSoon(): void {
    clearTimeout(timer);
    timer = setTimeout(() => {
      for (const editor of vscode.window.visibleTextEditors) if (editor.document.languageId === "python") draw(editor);
    }, SETTLE_MS);
  }

  return vscode.Disposable.from(
    ...Object.values(styles),
    { dispose: () => clearTimeout(timer) },
    server.onDidCreateClient((client) => {
      announce(client);
      client.onNotification("gradpath/annotationsChanged", drawSoon);
    }),
    server.onDidChangeHealth(drawSoon),
    vscode.window.onDidChangeVisibleTextEditors(drawSoon),
  );
}

/** Without this, the server sends the same as inlay hints. */
function announce(client: LanguageClient): void {
  client.registerFeature({
    fillClientCapabilities: (capabilities) => {
      capabilities.experimental = { ...capabilities.experimental, gradpathAnnotations: true };
    },
    initialize: () => {},
    getState: () => ({ kind: "static" }),
    clear: () => {},
  });
}

async function annotationsOf(server: Server, document: vscode.TextDocument): Promise<Annotation[]> {
  if (!server.client || server.health !== "running") return [];
  const request = { command: "gradpath.annotations", arguments: [{ uri: document.uri.toString() }] };
  // The server may stop meanwhile, which its status item reports.
  return (await server.client.sendRequest(ExecuteCommandRequest.type, request).catch(() => null)) ?? [];
}

function decoration({ line, label, details }: Annotation, document: vscode.TextDocument): vscode.DecorationOptions {
  const end = document.lineAt(line).range.end;
  const hoverMessage = new vscode.MarkdownString(details);
  hoverMessage.isTrusted = TRUSTED_LINKS;
  return { range: new vscode.Range(end, end), hoverMessage, renderOptions: { after: { contentText: label } } };
}

function text(tone: Tone): vscode.ThemableDecorationAttachmentRenderOptions {
  return { color: new vscode.ThemeColor(`gradpath.${tone}Foreground`), margin: "0 0 0 2ch" };
}

function loud(tone: Tone, extension: vscode.Uri): vscode.TextEditorDecorationType {
  return vscode.window.createTextEditorDecorationType({
    after: { ...text(tone), fontWeight: tone === "cause" ? "bold" : "normal" },
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor(`gradpath.${tone}Background`),
    gutterIconPath: vscode.Uri.joinPath(extension, `client/media/${tone}.svg`),
    gutterIconSize: "70%",
    overviewRulerColor: new vscode.ThemeColor(`gradpath.${tone}Foreground`),
    overviewRulerLane: vscode.OverviewRulerLane.Center,
  });
}
