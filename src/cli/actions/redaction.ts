import { realPath } from "../base/disk.js";
import type { Reporter } from "../base/reporter.js";
import { HeldSecrets } from "../secrets/held.js";
import { Redactor } from "../secrets/redact.js";
import { isSecretSource } from "../secrets/sources.js";

export interface RedactOption {
  /** False for `--no-redact`. */
  redact?: boolean;
}

/** The secrets that a command's text may quote: this machine's, and those in the current folder and in `folders`. */
export function gatherSecrets(folders: string[] = [], parts: [name: string, path: string][] = []): HeldSecrets {
  const secretParts = parts.map(([, path]) => realPath(path)).filter(isSecretSource);
  return new HeldSecrets().search(...folders, realPath(".")).read(secretParts);
}

export function redactorFor({ redact }: RedactOption, secrets: () => HeldSecrets = gatherSecrets): Redactor {
  return new Redactor(redact === false ? undefined : secrets().finder());
}

/** Redacts the texts in what the user gave on the command line. */
export function redactValue<Value extends object>(reporter: Reporter, options: RedactOption, value: Value): Value {
  const redactor = redactorFor(options);
  const redacted = redactor.value(value);
  reportRedaction(reporter, redactor);
  return redacted;
}

/** Tells the user that what was sent differs from what they gave. */
export function reportRedaction(reporter: Reporter, { replaced }: Redactor): void {
  if (replaced.size > 0)
    reporter.warn(`redacted ${[...replaced].slice(0, 10).join(", ")}; --no-redact sends text as it is`);
}
