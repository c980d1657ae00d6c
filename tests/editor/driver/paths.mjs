import fs from "node:fs";
import path from "node:path";

export const ROOT = path.resolve(import.meta.dirname, "../../..");
export const VSIX = path.join(ROOT, `dist/gradpath-${process.platform}-${process.arch}.vsix`);
export const CODE_SERVER = process.env.CODE_SERVER_PREFIX ?? path.join(ROOT, ".tools/code-server");
export const SCREENSHOTS = path.join(ROOT, "build/screenshots");
/** The development interpreter, which has torch. */
export const PYTHON = path.join(ROOT, ".venv/bin/python");
/** It has the newest torch and the frameworks. */
export const NEWEST_PYTHON = path.join(ROOT, ".tools/torch-newest/bin/python");

export function chromiumPath() {
  const onPath = process.env.PATH.split(path.delimiter).map((folder) => path.join(folder, "chromium"));
  return process.env.CHROMIUM ?? onPath.find(fs.existsSync);
}

/** Writes text as it is, and anything else as JSON. */
export function writeFile(file, content, options) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content, null, 1), options);
}
