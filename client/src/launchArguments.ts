import * as path from "node:path";
import * as vscode from "vscode";

interface Offer {
  name: string;
  line: string;
}

/** The command-line arguments of each debug configuration that starts the script. */
export function launchArguments(script: vscode.Uri): Offer[] {
  const root = vscode.workspace.getWorkspaceFolder(script)?.uri.fsPath ?? path.dirname(script.fsPath);
  const variables = new Map([
    ["workspaceFolder", root],
    ["workspaceRoot", root],
    ["file", script.fsPath],
    ["fileDirname", path.dirname(script.fsPath)],
  ]);
  const fill = (text: unknown) => String(text).replace(/\$\{(\w+)\}/g, (whole, name) => variables.get(name) ?? whole);
  const configurations = vscode.workspace.getConfiguration("launch", script).get("configurations");
  return (Array.isArray(configurations) ? configurations : []).flatMap((each) => {
    const { name, program, module, cwd, args } = each ?? {};
    const startsIt = program
      ? path.relative(path.resolve(root, fill(cwd ?? ""), fill(program)), script.fsPath) === ""
      : typeof module === "string" && isModule(module, script.fsPath);
    const line = Array.isArray(args) ? args.map((word) => quoted(fill(word))).join(" ") : fill(args ?? "");
    return startsIt && line ? [{ name: String(name ?? line), line }] : [];
  });
}

function isModule(module: string, file: string): boolean {
  const stem = path.sep + module.replaceAll(".", path.sep);
  return file.endsWith(`${stem}.py`) || file.endsWith(path.join(stem, "__main__.py"));
}

/** As the server splits a line: on Windows only double quotes group, and a backslash is part of a path. */
function quoted(word: string): string {
  if (/^[\w@%+=:,./-]+$/.test(word)) {
    return word;
  }
  return process.platform === "win32" ? `"${word}"` : `'${word.replaceAll("'", `'"'"'`)}'`;
}
