import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { chromium } from "playwright-core";
import { startCodeServer } from "./codeServer.mjs";
import { chromiumPath, SCREENSHOTS, writeFile } from "./paths.mjs";
import { PATIENCE_MS, until } from "./until.mjs";

const OFFLINE_BROWSER = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];
const LOG_LINES = 40;
const MENU_MS = 2000;

/** A VS Code window on a scratch workspace, and what a user can do in it. */
export class Window {
  home = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "gradpath-editor-")));
  /** The first workspace folder, to which file names are relative. */
  folder = path.join(this.home, "my project");

  /** `folders` names further workspace folders, relative to the first. */
  async start({ trusted = true, env = {}, extensions = [], folders = [] } = {}) {
    const roots = [".", ...folders].map((name) => ({ path: this.path(name) }));
    for (const root of roots) fs.mkdirSync(root.path, { recursive: true });
    const workspace = path.join(this.home, "test.code-workspace");
    writeFile(workspace, { folders: roots });

    this.server = await startCodeServer(this.home, { trusted, env, extensions });
    this.browser = await chromium.launch({ executablePath: chromiumPath(), args: OFFLINE_BROWSER });
    this.page = await this.browser.newPage({ viewport: { width: 1200, height: 700 } });
    this.page.setDefaultTimeout(PATIENCE_MS);
    const { origin, password } = this.server;
    await this.page.request.post(`${origin}/login`, { form: { password } });
    await this.page.goto(`${origin}/?${new URLSearchParams(folders.length ? { workspace } : { folder: this.folder })}`);
    await this.page.locator(".explorer-folders-view").waitFor();
  }

  async close() {
    await this.browser?.close();
    await this.server?.stop();
    fs.rmSync(this.home, { recursive: true, force: true, maxRetries: 10 });
  }

  path(name) {
    return path.join(this.folder, name);
  }

  write(name, content, options) {
    writeFile(this.path(name), content, options);
  }

  read(name) {
    return fs.readFileSync(this.path(name), "utf8");
  }

  /** The user's own settings. The window is a remote one, so interpreter paths count only in this file. */
  setUserSettings(settings) {
    writeFile(path.join(this.home, "data/Machine/settings.json"), settings);
  }

  /** Writes a file and opens it. Returns its editor, or the notebook's cells. */
  async open(name, content) {
    this.write(name, content);
    await this.pick(this.path(name), path.basename(name));
    const selector = name.endsWith(".ipynb")
      ? ".notebookOverlay:visible"
      : `.monaco-editor[data-uri$="/${path.basename(name)}"]`;
    const editor = this.page.locator(selector);
    await editor.locator(".view-line").first().waitFor();
    return editor;
  }

  /** Saves the active editor. Returns the file's new text. */
  async save(name) {
    const before = this.read(name);
    await this.page.keyboard.press("Control+S");
    await this.page.locator(".tab.active:not(.dirty)").waitFor();
    return until(`${name} to change on disk`, () => this.read(name) !== before && this.read(name));
  }

  /** Runs a command by its title in the Command Palette. */
  command(title) {
    return this.pick(`>${title}`, title);
  }

  async pick(query, label) {
    await this.page.keyboard.press("Control+P");
    const input = this.page.locator(".quick-input-box input");
    // The text goes elsewhere if a webview takes the focus just as it is typed.
    await until(`the palette to hold "${query}"`, async () => {
      await input.fill(query);
      return (await input.inputValue()) === query;
    });
    await this.page.locator(".quick-input-list .label-name").getByText(label, { exact: true }).first().click();
  }

  /** Squiggles lie under the text and take no events, so this goes by position. */
  async pointAt(locator) {
    const { x, y, width, height } = await until("something to point at", () => locator.boundingBox());
    await this.page.mouse.move(x + Math.min(width / 2, 20), y + height / 2, { steps: 3 });
  }

  async hover(locator) {
    await this.pointAt(locator);
    const hover = this.page.locator(".monaco-hover:visible");
    await hover.waitFor();
    return hover;
  }

  /** Opens the menu of fixes on a squiggle. Returns the entry with that title. */
  async offeredFix(squiggle, title) {
    // An open hover may lie over the squiggle, and would take the click.
    await this.page.mouse.move(0, 0, { steps: 3 });
    await this.page.keyboard.press("Escape");
    await untilCount(this.page.locator(".monaco-hover:visible"), 0);
    await this.pointAt(squiggle);
    await this.page.mouse.down();
    await this.page.mouse.up();
    const entry = this.page.locator(".action-widget .monaco-list-row", { hasText: title });
    // VS Code drops the request when the cursor's move or new diagnostics start one of its own.
    await until(`the fix "${title}"`, async () => {
      if (!(await entry.isVisible())) await this.page.keyboard.press("Control+Period");
      return entry.waitFor({ timeout: MENU_MS }).then(
        () => true,
        () => false,
      );
    });
    return entry;
  }

  async quickFix(squiggle, title) {
    await this.pointAt(await this.offeredFix(squiggle, title));
    await this.page.mouse.down();
    await this.page.mouse.up();
    await this.page.locator(".tab.active.dirty").waitFor();
  }

  notification(text) {
    return this.page.locator(".notification-toast", { hasText: text });
  }

  /** Waits until the status item's tooltip holds all these texts. */
  async status(...texts) {
    const labels = texts.map((text) => `[aria-label*=${JSON.stringify(text)}]`).join("");
    await this.page.locator(`[id="gradpath.gradpath.status"]${labels}`).waitFor();
  }

  /** The extension's log channel, which includes the server's stderr. */
  log() {
    const logs = path.join(this.home, "data/logs");
    const names = fs.readdirSync(logs, { recursive: true }).filter((name) => name.endsWith("gradpath.log"));
    return names.map((name) => fs.readFileSync(path.join(logs, name), "utf8")).join("");
  }

  /** The ids of the processes that run this window's copy of the bundled server. */
  serverProcesses() {
    const lines = execFileSync("ps", ["-Aww", "-o", "pid=,args="], { encoding: "utf8" }).split("\n");
    const ours = lines.filter((line) => line.includes(this.home) && line.includes("bootstrap.py"));
    return ours.map((line) => Number.parseInt(line, 10));
  }

  screenshot(name, options) {
    return this.page.screenshot({ path: path.join(SCREENSHOTS, `${name}.png`), ...options });
  }

  /** Wraps a test's body so that a failure leaves a screenshot and prints the end of the log. */
  watched(body) {
    return async (context) => {
      try {
        await body(this);
      } catch (error) {
        await this.screenshot(`failed ${context.name.replace(/\W+/g, " ")}`);
        console.error(this.log().split("\n").slice(-LOG_LINES).join("\n"));
        throw error;
      }
    };
  }
}

/** The errors and warnings that are drawn in an editor. Only visible lines have any. */
export function squiggles(editor) {
  return editor.locator(".squiggly-error, .squiggly-warning");
}

export function untilCount(locator, count) {
  return until(`${count} of ${locator}`, async () => (await locator.count()) === count);
}
