import * as vscode from "vscode";
import type { Location, Position } from "vscode-languageclient/node";
import type { Server } from "./server";
import { execute } from "./serverCommands";

interface Run {
  uri: string;
  position?: Position;
}

interface Loop {
  location: Location;
  lost?: { location: Location; reason: string; run: Run } | null;
}

interface Choice extends vscode.QuickPickItem {
  act?: () => Thenable<unknown>;
}

/** Lists a file's training loops, those that were lost first, and does what the user picks. */
export async function pickLoop(server: Server, file: vscode.Uri): Promise<void> {
  const loops = execute<Loop[]>(server, "gradpath.loops", { uri: file.toString() });
  const choice = await vscode.window.showQuickPick<Choice>(
    loops.then((found) => choices(server, found ?? [])),
    { title: `Training loops of ${nameOf(file.toString())}`, matchOnDescription: true, matchOnDetail: true },
  );
  await choice?.act?.();
}

function choices(server: Server, loops: Loop[]): Choice[] {
  if (loops.length === 0) {
    const detail = "Its models and losses are judged on their own. A run shows what really happens.";
    return [{ label: "No training loop uses this file", detail }];
  }
  const lost = loops.flatMap(({ location, lost }) => (lost ? [{ loop: location, ...lost }] : []));
  const runs = new Map(lost.map(({ run }) => [JSON.stringify(run), run]));
  return [
    ...section("Lost", lost, ({ loop, location, reason }) => ({
      label: `$(question) ${placeOf(loop)}`,
      detail: `Lost at ${placeOf(location)}: ${reason}`,
      act: () => reveal(location),
    })),
    ...section(
      "A run sees what a check cannot follow",
      vscode.workspace.isTrusted ? [...runs.values()] : [],
      (run) => ({
        label: `$(play) Trace gradients in ${nameOf(run.uri)}`,
        description: run.position ? `around line ${run.position.line + 1}` : "",
        act: async () => {
          await vscode.commands.executeCommand("vscode.open", vscode.Uri.parse(run.uri));
          await execute(server, "gradpath.run", run);
        },
      }),
    ),
    ...section(
      "Followed down to the parameters",
      loops.filter((loop) => !loop.lost),
      ({ location }) => ({ label: `$(check) ${placeOf(location)}`, act: () => reveal(location) }),
    ),
  ];
}

function section<T>(label: string, members: T[], choice: (member: T) => Choice): Choice[] {
  return members.length ? [{ label, kind: vscode.QuickPickItemKind.Separator }, ...members.map(choice)] : [];
}

function reveal({ uri, range: { start } }: Location): Thenable<unknown> {
  const selection = new vscode.Range(start.line, start.character, start.line, start.character);
  return vscode.commands.executeCommand("vscode.open", vscode.Uri.parse(uri), { selection });
}

function placeOf({ uri, range }: Location): string {
  return `${nameOf(uri)}:${range.start.line + 1}`;
}

function nameOf(uri: string): string {
  return vscode.workspace.asRelativePath(vscode.Uri.parse(uri).path, false);
}
