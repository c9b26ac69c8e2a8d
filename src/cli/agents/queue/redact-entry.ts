// Version 0.1.0 did not redact by default, and what it queued may still wait here. That is redacted before it is sent.
import { CliError } from "../../base/errors.js";
import { takeLock } from "../../base/lock.js";
import { HeldSecrets } from "../../secrets/held.js";
import { Redactor } from "../../secrets/redact.js";
import type { SentParts } from "./conversation-folder.js";
import type { Entry, Queue } from "./queue.js";

const LOCK_WAIT_MS = 20_000;

/** Gives an entry redacted copies, unless its metadata says whether it was redacted, as that of later versions does. */
export async function redactEntry(queue: Queue, entry: Entry): Promise<void> {
  const { snapshot } = entry;
  if (!snapshot || snapshot.fields.metadata?.redacted !== undefined) return;
  const folder = queue.conversation(entry.conversation);
  const { project } = (await folder.read<{ project: string }>("state")) ?? {};
  const folders = [...snapshot.captures.map(({ folder }) => folder), ...(project ? [project] : [])];
  const redactor = new Redactor(new HeldSecrets().search(...folders).finder());
  // Without the lock, a hook could remove a new copy as unused before the entry names it.
  const lock = await takeLock(folder.lock, LOCK_WAIT_MS);
  if (!lock) throw new CliError("UNAVAILABLE", "A hook is still taking a checkpoint");
  try {
    const sent = await folder.read<SentParts>("sent");
    for (const [name, part] of Object.entries(snapshot.parts)) {
      if (!part) continue;
      const bytes = Buffer.concat([...folder.copies.read(part.copy)]);
      const redacted =
        part.contentType === "application/x-tar" ? await redactTar(bytes, redactor) : redactor.bytes(bytes);
      if (!bytes.equals(redacted)) part.copy = folder.copies.add(() => [redacted], sent?.parts[name]);
    }
    snapshot.fields = redactor.value({ ...snapshot.fields, metadata: { ...snapshot.fields.metadata, redacted: true } });
    await queue.rewrite(entry);
  } finally {
    lock.release();
  }
}

async function redactTar(tar: Buffer, redactor: Redactor): Promise<Uint8Array> {
  const { packTar, unpackTar } = await import("modern-tar");
  return packTar(
    (await unpackTar(tar)).map(({ header, data = [] }) => {
      const body = redactor.bytes(Buffer.from(data));
      return { header: { ...header, size: body.length }, body };
    }),
  );
}
