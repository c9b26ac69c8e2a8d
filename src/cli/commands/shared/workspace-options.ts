import { InvalidArgumentError, Option } from "commander";
import { realPath, statIfPresent } from "../../base/disk.js";
import type { FolderArgument } from "../../workspace/capture/volume-names.js";
import { repeatablePair } from "./options.js";

export function workspaceOption(help: string): Option {
  return new Option("-w, --workspace <[name=]dir>", help).argParser((text, earlier: FolderArgument[] = []) => {
    const [, name, folder = text] = (!statIfPresent(text) && /^([^/=]+)=(.*)$/s.exec(text)) || [];
    // `--workspace "$UNSET"` is refused, because an empty path would mean the current folder.
    if (folder === "") throw new InvalidArgumentError("It needs a folder.");
    return [...earlier, { name, folder: realPath(folder), given: folder }];
  });
}

export const remoteOption = (): Option =>
  new Option("--remote <name=url>", "fetch a volume's commits from here; repeatable").argParser(repeatablePair);
