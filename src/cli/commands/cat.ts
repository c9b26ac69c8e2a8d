import { workspaceVolumes } from "../../formats/workspace/parts.js";
import { quote } from "../../protocol/errors.js";
import { action, type Definition, examples } from "../frame/command.js";
import { CliError } from "../frame/errors.js";
import { REF_HELP, sessionOption } from "../frame/options.js";
import { safeJson } from "../frame/text.js";
import { streamWorkspaceFile } from "../workspace/stored.js";

interface Options {
  file?: boolean;
  volume?: string;
}

export const cat: Definition = (command) => {
  command
    .description("Print a part, or one file of a workspace without downloading the rest. A pipe gets the exact bytes.")
    .argument("<ref>", REF_HELP)
    .argument("[name]", "a part's name, or else a file's path (default: the only part)")
    .addOption(sessionOption())
    .option("--file", "take the name as a path, even if a part has it")
    .option("--volume <name>", "the volume that has the file (default: the first that does)")
    .action(
      action(async (context, { file, volume }: Options, ref: string, given: string | undefined) => {
        const cairn = await context.client();
        const checkpoint = await context.resolve(ref);
        const names = Object.keys(checkpoint.parts);
        const hint = names.length > 0 ? `Its parts are ${names.map(quote).join(", ")}.` : "It has no parts.";
        const name = given ?? (names.length === 1 ? names[0] : undefined);
        if (name === undefined) throw new CliError("USAGE", "Name the part or file to print", hint);
        const asFile = file || volume !== undefined;
        const isPart = !asFile && names.includes(name);
        if (!isPart && !asFile && workspaceVolumes(checkpoint).length === 0) {
          throw new CliError("NOT_FOUND", `The checkpoint ${checkpoint.id} has no part ${quote(name)}`, hint);
        }
        const chunks = isPart
          ? await cairn.checkpoints.streamPart(checkpoint.id, name, { sha256: checkpoint.parts[name]?.sha256 })
          : await streamWorkspaceFile(cairn, checkpoint, name, volume);
        await context.out.bytes(context.out.json ? asJson({ checkpoint: checkpoint.id, name }, chunks) : chunks);
      }),
    );
  examples(command, [
    "cairn cat latest history --session run-42 > transcript.jsonl",
    "cairn cat turn-12 src/index.ts --session run-42",
  ]);
};

/** `{ …fields, "base64": … }`, in bounded memory. */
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
