import { action, type Definition, examples } from "../frame/command.js";
import { fieldLines } from "../frame/listing.js";
import { formatBytes, formatTime, table } from "../frame/text.js";

export const usage: Definition = (command) => {
  command.action(
    action(async (context) => {
      const used = await (await context.client()).usage();
      const { sessions, checkpoints, logicalBytes, storedBytes, quota } = used;
      const expiring = used.expiringSoon.map(({ session, at }) => [session, formatTime(at)]);
      context.out.result(used, () => [
        ...fieldLines({
          sessions,
          checkpoints: quota.checkpoints === null ? checkpoints : `${checkpoints} of ${quota.checkpoints}`,
          stored: formatBytes(storedBytes) + (quota.bytes === null ? "" : ` of ${formatBytes(quota.bytes)}`),
          "as full copies": formatBytes(logicalBytes),
        }),
        ...(expiring.length > 0 ? ["", ...table([["EXPIRING SOON", "FROM"], ...expiring])] : []),
      ]);
    }),
  );
  examples(command, ["cairn usage", "cairn usage --json | jq .storedBytes"]);
};
