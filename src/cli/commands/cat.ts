import { type CatOptions, openContent } from "../actions/cat.js";

import { safeJson } from "../base/text.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { REF_HELP, sessionOption } from "./shared/options.js";

export const cat: Definition = (command) => {
  command
    .description("Print a part, or one file of a workspace without downloading the rest. A pipe gets the exact bytes.")
    .argument("<ref>", REF_HELP)
    .argument("[name]", "a part's name, or else a file's path (default: the only part)")
    .addOption(sessionOption())
    .option("--file", "take the name as a path, even if a part has it")
    .option("--volume <name>", "the volume that has the file (default: the first that does)")
    .action(
      withContext(async (context, options: CatOptions, ref: string, given: string | undefined) => {
        const { checkpoint, name, chunks } = await openContent(context, ref, given, options);
        await context.out.bytes(context.out.json ? asJson({ checkpoint: checkpoint.id, name }, chunks) : chunks);
      }),
    );
  addExamples(command, [
    "cairn cat latest history --session run-42 > transcript.jsonl",
    "cairn cat turn-12 src/index.ts --session run-42",
  ]);
};

/**
 * Streams `{ …fields, "base64": … }` in bounded memory. Base64 encodes three bytes at a time, so up to two are carried
 * over.
 */
async function* asJson(
  fields: object,
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
): AsyncGenerator<Uint8Array, void> {
  yield Buffer.from(`${safeJson(fields).slice(0, -1)},"base64":"`);
  let rest = Buffer.alloc(0);
  for await (const chunk of chunks) {
    const bytes = Buffer.concat([rest, chunk]);
    const whole = bytes.length - (bytes.length % 3);
    yield Buffer.from(bytes.toString("base64", 0, whole));
    rest = bytes.subarray(whole);
  }
  yield Buffer.from(`${rest.toString("base64")}"}\n`);
}
