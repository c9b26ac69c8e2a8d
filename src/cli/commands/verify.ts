import { verifyCheckpoints } from "../actions/verify.js";

import { CliError } from "../base/errors.js";
import { formatBytes, plural, table } from "../base/text.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";

export const verify: Definition = (command) => {
  command
    .description("Check that the owner's checkpoints can be read, and name each that cannot.")
    .option("--deep", "also read, decrypt and check every stored byte")
    .option("-s, --session <session>", "check only this session")
    .action(
      withContext(async (context, { deep = false, session }: { deep?: boolean; session?: string }) => {
        const { checked, problems } = await verifyCheckpoints(context, { deep, session });
        const rows = problems.map(({ session, checkpoint, part, attachment, message }) => [
          session,
          checkpoint ?? "-",
          part ?? attachment ?? "-",
          message,
        ]);
        context.out.result({ deep, checked, problems }, () => [
          ...(rows.length > 0 ? table([["SESSION", "CHECKPOINT", "PART", "PROBLEM"], ...rows]) : []),
          `Checked ${plural(checked.parts, "part")}${deep ? ` and ${formatBytes(checked.bytes)}` : ""}: ${plural(problems.length, "problem")}.`,
        ]);
        if (problems.length === 0) return;
        const hint = problems.some(({ kind }) => kind === "key")
          ? "What lacks its key reads again once that is back in CAIRN_ENCRYPTION_KEYS."
          : "Other checkpoints are sound, and these sessions can go on saving.";
        throw new CliError("DATA_CORRUPT", `${plural(problems.length, "part")} cannot be read`, hint);
      }),
    );
  addExamples(command, ["cairn verify", "cairn verify --deep --session run-42"]);
};
