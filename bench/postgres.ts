import { execFileSync } from "node:child_process";
import { chownSync, existsSync, readdirSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { withFolder } from "./folder.js";
import { listen } from "./network.js";

const DEBIAN = "/usr/lib/postgresql";

/** Debian keeps the server's programs off the PATH. */
function program(name: string): string {
  const [newest] = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a)) : [];
  return newest ? join(DEBIAN, newest, "bin", name) : name;
}

/** PostgreSQL refuses to run as root. */
function account(): { uid: number; gid: number } | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const [uid, gid] = ["-u", "-g"].map((flag) => Number(execFileSync("id", [flag, "postgres"])));
  return { uid, gid };
}

/** Gives work the URL of a new server on loopback, with PostgreSQL's default settings. */
export function withPostgres<Result>(work: (url: string) => Promise<Result>): Promise<Result> {
  return withFolder(async (data) => {
    const user = account();
    if (user) chownSync(data, user.uid, user.gid);
    const run = (name: string, ...args: string[]): void => {
      try {
        execFileSync(program(name), ["-D", data, ...args], { ...user, cwd: data, stdio: ["ignore", "ignore", 2] });
      } catch (cause) {
        throw new Error(`${name} failed. Install PostgreSQL's server, or give --postgres URL.`, { cause });
      }
    };
    const probe = createServer();
    const port = await listen(probe);
    probe.close();
    run("initdb", "--auth=trust", "--username=bench", "--encoding=UTF8", "--no-locale", "--no-sync");
    run("pg_ctl", "-l", join(data, "log"), "-o", `-h 127.0.0.1 -p ${port} -k ${data}`, "-w", "start");
    try {
      return await work(`postgres://bench@127.0.0.1:${port}/postgres`);
    } finally {
      run("pg_ctl", "-m", "immediate", "-w", "stop");
    }
  });
}
