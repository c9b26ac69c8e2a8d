import { formatBytes, formatTime, table } from "../base/text.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { fieldLines } from "./shared/lists.js";

export const usage: Definition = (command) => {
  command.action(
    withContext(async (context) => {
      const used = await (await context.client()).usage();
      const { sessions, checkpoints, logicalBytes, storedBytes, recordBytes = 0, quota } = used;
      const expiring = used.expiringSoon.map(({ session, at }) => [session, formatTime(at)]);
      context.out.result(used, () => [
        ...fieldLines({
          sessions,
          checkpoints: quota.checkpoints === null ? checkpoints : `${checkpoints} of ${quota.checkpoints}`,
          stored:
            formatBytes(storedBytes + recordBytes) + (quota.bytes === null ? "" : ` of ${formatBytes(quota.bytes)}`),
          "as full copies": formatBytes(logicalBytes),
        }),
        ...(expiring.length > 0 ? ["", ...table([["EXPIRING SOON", "FROM"], ...expiring])] : []),
        ...(used.moreExpiringSoon ? ["There may be more. The timeline page lists all, under Usage."] : []),
      ]);
    }),
  );
  addExamples(command, ["cairn usage", "cairn usage --json | jq .storedBytes"]);
};
