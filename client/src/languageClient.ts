import * as vscode from "vscode";
import { type Executable, LanguageClient, RevealOutputChannelOn } from "vscode-languageclient/node";
import { type Launch, pythonFor } from "./launch";
import { TRUSTED_LINKS } from "./links";
import { SECTION, serverSettings } from "./settings";

const DOCUMENTS = [
  { language: "python", scheme: "file" },
  { language: "python", scheme: "untitled" },
  { language: "python", notebook: "*" },
];

export function createClient(server: Executable, launch: Launch, log: vscode.LogOutputChannel): LanguageClient {
  const python = (scope?: vscode.Uri) => pythonFor(launch, scope)?.executable ?? null;
  const settings = (scope?: vscode.Uri) => serverSettings(scope, python(scope));
  return new LanguageClient(SECTION, "gradpath", server, {
    documentSelector: DOCUMENTS,
    outputChannel: log,
    revealOutputChannelOn: RevealOutputChannelOn.Never,
    initializationOptions: () => ({ python: python(), trusted: launch.trusted, settings: settings() }),
    markdown: { isTrusted: TRUSTED_LINKS },
    synchronize: { configurationSection: SECTION },
    middleware: {
      workspace: {
        configuration: ({ items }) =>
          items.map(({ section, scopeUri }) =>
            section === SECTION ? settings(scopeUri ? vscode.Uri.parse(scopeUri) : undefined) : null,
          ),
      },
    },
  });
}
