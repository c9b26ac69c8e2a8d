import { type Command, InvalidArgumentError, Option } from "commander";
import { parseSize, repeatable, repeatablePair } from "../frame/options.js";
import { inspect, realFolder } from "./disk.js";
import type { ScanRules } from "./scan.js";
import type { FolderArgument } from "./volumes.js";

export interface RuleOptions {
  maxFileSize?: number;
  allowSecret?: string[];
}

export function workspaceOption(help: string): Option {
  return new Option("-w, --workspace <[name=]dir>", help).argParser((text, earlier: FolderArgument[] = []) => {
    const [, name, folder = text] = (!inspect(text) && /^([^/=]+)=(.*)$/s.exec(text)) || [];
    // An unset shell variable must not select the current folder.
    if (folder === "") throw new InvalidArgumentError("It needs a folder.");
    return [...earlier, { name, folder: realFolder(folder) }];
  });
}

export const remoteOption = (): Option =>
  new Option("--remote <name=url>", "fetch a volume's commits from here; repeatable").argParser(repeatablePair);

export function addRuleOptions(command: Command): Command {
  return command
    .option("--max-file-size <size>", "leave out larger files (default: CAIRN_MAX_FILE_SIZE, else 100MiB)", parseSize)
    .option(
      "--allow-secret <pattern>",
      "take files that match although they look like secrets; repeatable",
      repeatable,
    );
}

export const rulesOf = ({ maxFileSize, allowSecret }: RuleOptions): ScanRules => ({
  maxFileSize,
  allowSecrets: allowSecret,
});
