import { type Command, Option } from "commander";
import { parseSize, repeatable } from "./options.js";

export const noRedactOption = (): Option => new Option("--no-redact", "upload text as it is, with any secrets in it");

/** Adds the flags that decide which files a capture leaves out. */
export function addRuleOptions(command: Command): Command {
  return command
    .option(
      "--max-file-size <size>",
      "leave out larger files, and commits with them (default: CAIRN_MAX_FILE_SIZE, else 100MiB)",
      parseSize,
    )
    .option(
      "--allow-secret <pattern>",
      "take files that match although they look like secrets; repeatable",
      repeatable,
    );
}
