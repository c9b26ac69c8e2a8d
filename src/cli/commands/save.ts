import type { Checkpoint, SaveRequest } from "../../client/index.js";
import { workspacePartNames } from "../../formats/workspace/parts.js";
import { quote } from "../../protocol/errors.js";
import { followHead } from "../agents/queue/position.js";
import { action, type Definition, examples } from "../frame/command.js";
import type { Context } from "../frame/context.js";
import { CliError, failureOf, unless } from "../frame/errors.js";
import { readableName } from "../frame/names.js";
import {
  dryRunOption,
  parseCount,
  parseDuration,
  parseJsonObject,
  repeatable,
  repeatablePair,
  sessionOption,
} from "../frame/options.js";
import { describeCheckpoint } from "../frame/refs.js";
import { type Capture, captureWorkspace, releaseCapture, type VolumeFolder } from "../workspace/capture.js";
import { addRuleOptions, type RuleOptions, rulesOf, workspaceOption } from "../workspace/options.js";
import { readPartFiles } from "../workspace/part-files.js";
import { pushSnapshot } from "../workspace/push.js";
import { describeCapture, warnByVolume } from "../workspace/report.js";
import { saveWithWorkspaces } from "../workspace/send.js";
import { type FolderArgument, nameForSave } from "../workspace/volumes.js";

interface Flags
  extends RuleOptions,
    Pick<SaveRequest, "name" | "notes" | "step" | "messageId" | "metadata" | "replace"> {
  part?: [string, string][];
  workspace?: FolderArgument[];
  tag?: string[];
  pin?: boolean;
  ttl?: number;
  parent?: string;
  push?: boolean;
  dryRun?: boolean;
}

export const save: Definition = (command) => {
  command
    .description("Save a checkpoint. Only what changed is uploaded. Parts and volumes that are not named are kept.")
    .addOption(sessionOption())
    .option("-n, --name <name>", "its name (default: a readable one, such as misty-ridge-42)")
    .option("-p, --part <name=file>", "save a file as a part, or standard input with -; repeatable", repeatablePair)
    .addOption(workspaceOption("save a folder as a volume; repeatable"))
    .option("--push", "also push each workspace to a new branch on its remote");
  addRuleOptions(command)
    .option("--notes <text>", "notes about it")
    .option("--tag <tag>", "a tag; repeatable", repeatable)
    .option("--step <number>", "the agent's step", parseCount)
    .option("--message-id <id>", "the message that it follows")
    .option("--metadata <json>", "a JSON object to find it by", parseJsonObject)
    .option("--pin", "never let it expire")
    .option("--ttl <duration>", "let it expire after this long, such as 12h or 30d", parseDuration)
    .option("--parent <ref>", "branch from this checkpoint (default: the head)")
    .option("--replace", "keep none of the parent's parts")
    .addOption(dryRunOption())
    .action(action(run));
  examples(command, [
    "cairn save --session run-42 --workspace . --part history=transcript.jsonl",
    "cairn save --name before-refactor --workspace api=./api --workspace web=./web --push",
    "cairn save --workspace . --max-file-size 1GiB --dry-run",
  ]);
};

async function run(context: Context, flags: Flags): Promise<void> {
  const { out } = context;
  if (flags.push && !flags.workspace) throw new CliError("USAGE", "--push needs a --workspace");
  const cairn = await context.client();
  const session = await context.session();
  const parent = flags.parent === undefined ? undefined : await context.resolve(flags.parent);
  // A token that may only write sends everything.
  const base = parent ?? (await unless(cairn.sessions.latest(session), "NOT_FOUND", "FORBIDDEN"));
  const folders = nameForSave(flags.workspace ?? [], session, base);
  checkPartNames(flags.part ?? [], folders);
  const parts = await readPartFiles(flags.part ?? [], base);

  const captures: Capture[] = [];
  try {
    for (const folder of folders) captures.push(await captureWorkspace(folder, rulesOf(flags)));
    warnByVolume(out, captures);
    const described = (): string[] => captures.flatMap(describeCapture);
    const workspaces = captures.map(({ digest, hold, volume, ...report }) => report);
    if (flags.dryRun) return out.result({ dryRun: true, workspaces }, () => ["Nothing was saved.", ...described()]);

    // A push that fails is no reason to lose the checkpoint.
    const failures: unknown[] = [];
    for (const capture of flags.push ? captures : [])
      await pushSnapshot(capture, session).catch((error) => failures.push(error));
    const progress = out.progress("Uploading");
    const checkpoint = await saveWithWorkspaces(
      cairn,
      { ...fieldsOf(flags, base), session, parent: parent?.id },
      captures,
      {
        ...parts,
        base,
        onProgress: ({ bytes, total }) => progress(bytes, total),
      },
    );
    await followHead(cairn.url, checkpoint);
    out.result({ ...checkpoint, workspaces }, () => [`Saved ${describeCheckpoint(checkpoint)}`, ...described()]);
    if (failures.length > 0) {
      const message = failures.map((failure) => failureOf(failure).message).join("\n");
      throw new CliError("FAILED", message, `The checkpoint ${checkpoint.id} was saved, without that pushed branch.`);
    }
  } finally {
    for (const capture of captures) releaseCapture(capture);
  }
}

function fieldsOf(flags: Flags, base: Checkpoint | undefined): Omit<SaveRequest, "session"> {
  const { name = readableName(), notes, step, messageId, metadata, replace } = flags;
  const volumes = replace ? undefined : base?.volumes;
  return {
    name,
    notes,
    step,
    messageId,
    metadata,
    replace,
    volumes,
    tags: flags.tag,
    pinned: flags.pin,
    ttlSeconds: flags.ttl,
  };
}

function checkPartNames(parts: [string, string][], folders: VolumeFolder[]): void {
  for (const { name } of folders) {
    const [taken] = parts.find(([part]) => Object.values(workspacePartNames(name)).includes(part)) ?? [];
    if (taken)
      throw new CliError("USAGE", `The part ${quote(taken)} belongs to the volume ${quote(name)}`, "Rename one.");
  }
}
