import { execFile } from "node:child_process";
import { promisify } from "node:util";

export interface Interpreter {
  executable: string;
  version: [major: number, minor: number];
  /** How this Python's compiled modules are named, such as `.cpython-312-darwin.so`. */
  moduleSuffix: string;
}

// Built-in modules only, so that no file in the working folder can be imported in their place.
const DESCRIBE = `
import sys
suffix = __import__("_imp").extension_suffixes()[0] if sys.version_info[0] > 2 else ""
line = "\\ngradpath|%d|%d|%s|%s\\n" % (sys.version_info[0], sys.version_info[1], suffix, sys.executable)
getattr(sys.stdout, "buffer", sys.stdout).write(line.encode("utf-8"))
`;
const TIMEOUT_MS = 20_000;

/** Asks a command which Python it is. Rejects, with a short reason, if it is none. */
export async function inspect(command: string, cwd: string): Promise<Interpreter> {
  const options = { cwd, timeout: TIMEOUT_MS, windowsHide: true };
  // Not `-c`, for which Python 3.13 imports `linecache`, from the working folder if that has one.
  const running = promisify(execFile)(command, ["-E", "-S", "-"], options);
  // A command that is no Python may exit before it reads; its own failure says so.
  running.child.stdin?.on("error", () => {}).end(DESCRIBE);
  const { stdout } = await running.catch((error) => {
    throw new Error(error.code === "ENOENT" ? "not found" : `did not run (${error.code ?? error.signal})`);
  });
  const [, major, minor, moduleSuffix = "", executable] = /^gradpath\|(\d+)\|(\d+)\|(.*?)\|(.+)$/m.exec(stdout) ?? [];
  if (!executable) throw new Error("is not a Python interpreter");
  return { executable, version: [Number(major), Number(minor)], moduleSuffix };
}

export function canRunServer({ version: [major, minor] }: Interpreter): boolean {
  return major > 3 || (major === 3 && minor >= 10);
}

export function describe({ version, executable }: Interpreter): string {
  return `Python ${version.join(".")} at ${executable}`;
}
