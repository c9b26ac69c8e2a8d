import { closeSync, openSync, readSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { MIB } from "../../../protocol/limits.js";
import { HeldSecrets } from "../../secrets/held.js";
import { Redactor } from "../../secrets/redact.js";
import { isSecretSource } from "../../secrets/sources.js";
import { type Conversation, repositoryAround } from "./conversation.js";

/** The end of the transcript that is searched for the paths of secret files. Earlier hooks have seen what is before it. */
const SEARCHED_BYTES = 2 * MIB;
const TOOL_ARGUMENT = /"(?:file_path|command)": ?"((?:[^"\\]|\\.){1,2000})/g;

const gathered = new WeakMap<Conversation, HeldSecrets>();

/** This machine's secrets, gathered once for each snapshot. Its captures add those of their folders. */
export function secretsOf(conversation: Conversation): HeldSecrets {
  const secrets = gathered.get(conversation) ?? new HeldSecrets().read(secretFilesNamedIn(conversation));
  gathered.set(conversation, secrets);
  return secrets;
}

/** All that a conversation may quote: the machine's secrets, the project's, and those of files that a tool call names. */
export function quotableSecrets(conversation: Conversation): HeldSecrets {
  const { project } = conversation;
  return secretsOf(conversation).search(repositoryAround(project) ?? project);
}

export function redactorOf(conversation: Conversation): Redactor {
  return new Redactor(conversation.options.redact === false ? undefined : quotableSecrets(conversation).finder());
}

function secretFilesNamedIn({ transcript, project }: Conversation): string[] {
  const words = [...readEnd(transcript).matchAll(TOOL_ARGUMENT)].flatMap(([, argument = ""]) => [
    argument,
    ...argument.split(/\\.|[\s'<>|;&()=]/),
  ]);
  return [...new Set(words)]
    .filter((word) => /[./]/.test(word) && word.length < 1024 && isSecretSource(word))
    .map((word) => Buffer.from(word, "latin1").toString())
    .map((word) => resolve(project, word.replace(/^(~|\$HOME)(?=\/)/, homedir())));
}

/** The text is Latin-1, which is several times faster to decode than UTF-8. */
function readEnd(path: string): string {
  const stats = path ? statSync(path, { throwIfNoEntry: false }) : undefined;
  if (!stats?.isFile()) return "";
  const end = Buffer.allocUnsafe(Math.min(stats.size, SEARCHED_BYTES));
  try {
    const file = openSync(path, "r");
    const count = readSync(file, end, 0, end.length, stats.size - end.length);
    closeSync(file);
    return end.toString("latin1", 0, count);
  } catch {
    // Copying the transcript reports why it cannot be read.
    return "";
  }
}
