import type { Checkpoint, PartInput } from "../../client/index.js";
import { LIMITS } from "../../protocol/limits.js";
import { readableName } from "../base/readable-name.js";
import { readPartFiles } from "../workspace/save/part-files.js";
import type { ActionContext } from "./context.js";
import { resolveInConversation } from "./conversation.js";
import { planCut } from "./messages.js";
import { gatherSecrets, type RedactOption, redactorFor, reportRedaction } from "./redaction.js";

export interface ForkOptions extends RedactOption {
  atMessage?: string;
  name?: string;
  parentSession?: string;
  /** JSON merge patches, by the name of the part. */
  patch?: Record<string, unknown>;
  /** Parts to set from files. */
  part?: [name: string, path: string][];
}

/** Starts the session `target` from the checkpoint that `ref` names. `checkpoint` is the new session's first. */
export async function forkCheckpoint(
  context: ActionContext,
  ref: string,
  target: string | undefined,
  options: ForkOptions,
): Promise<{ source: Checkpoint; checkpoint: Checkpoint }> {
  const cairn = await context.client();
  const { atMessage } = options;
  // A message is looked for in the checkpoint that `cairn messages` listed it from.
  const source = await (atMessage === undefined ? context.resolve(ref) : resolveInConversation(context, ref));
  const cut = atMessage === undefined ? undefined : await planCut(cairn, context.reporter, source, { atMessage });
  const redactor = redactorFor(options, () => gatherSecrets([], options.part));
  const { name: given, patch } = redactor.value({ name: options.name, patch: options.patch });
  const parts = new Map<string, PartInput>();
  const budget = { bytes: LIMITS.inlineBytes };
  for (const [name, content] of (await readPartFiles(options.part ?? [], undefined, redactor)).contents) {
    const contentType = source.parts[name]?.contentType ?? content.contentType;
    parts.set(name, await cairn.content.encode(name, { ...content, contentType }, undefined, {}, budget));
  }
  reportRedaction(context.reporter, redactor);
  const { token } = await cairn.me();
  const checkpoint = await cairn.checkpoints.fork((cut?.base ?? source).id, {
    ...cut?.fields,
    session: target ?? `${token.namePrefix ?? `${source.session}-`}${readableName()}`,
    parentSession: options.parentSession ?? token.session ?? undefined,
    name: given ?? cut?.fields.name ?? source.name ?? readableName(),
    parts: { ...cut?.parts, ...Object.fromEntries(parts) },
    patch,
  });
  return { source, checkpoint };
}
