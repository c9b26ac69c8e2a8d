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

/**
 * The secrets that a conversation may quote: this machine's, the project's, and those of any other secret file that a
 * tool call names. They are gathered once for each snapshot, and remembered for the later ones.
 */
export function secretsOf(conversation: Conversation): HeldSecrets {
  const { project } = conversation;
  const secrets =
    gathered.get(conversation) ??
    new HeldSecrets().search(repositoryAround(project) ?? project).read(secretFilesNamedIn(conversation));
  gathered.set(conversation, secrets);
  return secrets;
}

export function redactorOf(conversation: Conversation): Redactor {
  return new Redactor(conversation.options.redact === false ? undefined : secretsOf(conversation).finder());
}

function secretFilesNamedIn({ transcript, project }: Conversation): string[] {
  const words = [...readEnd(transcript).matchAll(TOOL_ARGUMENT)].flatMap(([, argument = ""]) => [
    argument,
    ...argument.split(/\\.|[\s'<>|;&()=]/),
  ]);
  return [...new Set(words)]
    .filter((word) => /[./]/.test(word) && word.length < 1024 && isSecretSource(word))
    .map((word) => resolve(project, word.replace(/^(~|\$HOME)(?=\/)/, homedir())));
}

function readEnd(path: string): string {
  const stats = path ? statSync(path, { throwIfNoEntry: false }) : undefined;
  if (!stats?.isFile()) return "";
  const end = Buffer.allocUnsafe(Math.min(stats.size, SEARCHED_BYTES));
  try {
    const file = openSync(path, "r");
    const count = readSync(file, end, 0, end.length, stats.size - end.length);
    closeSync(file);
    return end.toString("utf8", 0, count);
  } catch {
    // Copying the transcript reports why it cannot be read.
    return "";
  }
}
