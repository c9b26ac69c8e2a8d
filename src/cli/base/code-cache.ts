// Compiling a bundle takes longer than running what a hook needs of it, so V8's compiled code is kept between runs.
// Node's own cache for that needs version 22.8, and an installation that the user can write to.
import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Script } from "node:vm";
import { stateFolder } from "./folders.js";

const CHECKSUM_BYTES = 32;

export interface CachedBundle<Exports> {
  exports: Exports;
  /** Stores the code that has been compiled so far, unless the cache is good already. */
  keepCode(): void;
}

/** Runs a CommonJS bundle, which must call `importModule` in place of `import()`: a `Script` has none. */
export function loadWithCodeCache<Exports>(path: string, require: NodeJS.Require): CachedBundle<Exports> {
  const source = readFileSync(path);
  // V8 notices neither damage to the code nor another source of the same length, and would run it or crash.
  // The time of installation is in the sum too, so that no file from another machine passes, as one from a checkpoint.
  const installedAt = String(statSync(path).ctimeMs);
  const checksumOf = (code: Buffer): Buffer =>
    createHash("sha256").update(installedAt).update(source).update(code).digest();
  const stored = readCache();
  const code = stored.subarray(CHECKSUM_BYTES);
  const cachedData = checksumOf(code).equals(stored.subarray(0, CHECKSUM_BYTES)) ? code : undefined;

  const wrapped = `(function (module, require, __dirname, importModule) {${source}\n})`;
  const script = new Script(wrapped, { filename: path, cachedData });
  const module = { exports: {} as Exports };
  script.runInThisContext()(module, require, dirname(path), (name: string) => import(name));
  return {
    exports: module.exports,
    keepCode() {
      if (cachedData && !script.cachedDataRejected) return;
      const compiled = script.createCachedData();
      writeCache(Buffer.concat([checksumOf(compiled), compiled]));
    },
  };
}

/** It is not in the cache folder, which is often shared with other machines and with sandboxed commands. */
const cachePath = (): string => join(stateFolder(), "compiled", `${process.version}-${process.arch}`);

/** Empty if there is none to read. Another user's is never run, as it would be under `sudo` with that user's home. */
function readCache(): Buffer {
  try {
    return statSync(cachePath()).uid === process.geteuid?.() ? readFileSync(cachePath()) : Buffer.alloc(0);
  } catch {
    return Buffer.alloc(0);
  }
}

function writeCache(content: Buffer): void {
  try {
    mkdirSync(dirname(cachePath()), { recursive: true, mode: 0o700 });
    writeFileSync(cachePath(), content, { mode: 0o600 });
  } catch {
    // The next run is only slower.
  }
}
