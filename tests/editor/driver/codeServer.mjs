import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import path from "node:path";
import { CODE_SERVER, PYTHON, VSIX, writeFile } from "./paths.mjs";
import { until } from "./until.mjs";

const QUIET_WORKBENCH = {
  "breadcrumbs.enabled": false,
  "chat.disableAIFeatures": true,
  "editor.minimap.enabled": false,
  "extensions.autoCheckUpdates": false,
  "extensions.ignoreRecommendations": true,
  "files.autoSave": "off",
  "git.enabled": false,
  "security.workspace.trust.startupPrompt": "never",
  "workbench.colorTheme": "Dark Modern",
  "workbench.editor.enablePreview": false,
  // A webview that has just loaded takes the focus, which would close the Command Palette.
  "workbench.quickOpen.closeOnFocusLost": false,
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
  "workbench.welcomePage.walkthroughs.openOnInstall": false,
};

/** Starts VS Code on loopback, with a new profile under `home` that has the .vsix installed. */
export async function startCodeServer(home, { trusted, env, extensions }) {
  const password = randomUUID();
  writeFile(path.join(home, "config.yaml"), `bind-addr: 127.0.0.1:0\nauth: password\npassword: ${password}\n`);
  writeFile(path.join(home, "data/User/settings.json"), QUIET_WORKBENCH);
  writeFile(path.join(home, "data/Machine/settings.json"), {});

  // The bin/code-server wrapper mangles arguments that hold spaces.
  const node = path.join(CODE_SERVER, "bin/node");
  const common = [
    path.join(CODE_SERVER, "share/code-server/out/node/entry.js"),
    `--config=${path.join(home, "config.yaml")}`,
    `--user-data-dir=${path.join(home, "data")}`,
    `--extensions-dir=${path.join(home, "extensions")}`,
  ];
  // VSCODE_CLI stops VS Code from taking PATH from a login shell.
  const PATH = [path.dirname(PYTHON), "/usr/bin", "/bin"].join(path.delimiter);
  const options = { env: { HOME: home, PATH, EXTENSIONS_GALLERY: "{}", VSCODE_CLI: "1", ...env } };
  execFileSync(node, [...common, ...[VSIX, ...extensions].map((vsix) => `--install-extension=${vsix}`)], options);

  const disabled = ["proxy", "telemetry", "update-check", ...(trusted ? ["workspace-trust"] : [])];
  const child = spawn(node, [...common, ...disabled.map((name) => `--disable-${name}`)], {
    ...options,
    detached: true,
  });
  const exited = once(child, "exit");
  const kill = () => child.exitCode === null && child.signalCode === null && process.kill(-child.pid, "SIGTERM");
  // Its own process group would otherwise outlive an interrupted test run.
  process.once("exit", kill);
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));

  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  const origin = await until("code-server to listen", () => {
    if (child.exitCode !== null) throw new Error(output);
    return /http:\/\/127\.0\.0\.1:\d+/.exec(output)?.[0];
  });
  return { origin, password, stop: () => (kill() ? exited : undefined) };
}
