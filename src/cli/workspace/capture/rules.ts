import { MIB } from "../../../protocol/limits.js";
import { bytesOf, SIZE_EXAMPLE } from "../../base/amounts.js";
import { CliError } from "../../base/errors.js";
import { SecretFinder } from "../../secrets/finder.js";
import type { HeldSecrets } from "../../secrets/held.js";
import type { UploadRules } from "../git/withhold.js";
import { parsePatterns } from "./ignore-rules.js";

const DEFAULT_MAX_FILE_SIZE = 100 * MIB;

export interface ScanRules {
  /** Larger files are left out. */
  maxFileSize?: number;
  /** Patterns, as in `.gitignore`, for files to save although they look like secrets. */
  allowSecrets?: string[];
}

/** The same rules, under the names of their flags. Hooks store them on disk in this shape. */
export interface RuleOptions {
  maxFileSize?: number;
  allowSecret?: string[];
}

export const scanRulesOf = ({ maxFileSize, allowSecret }: RuleOptions): ScanRules => ({
  maxFileSize,
  allowSecrets: allowSecret,
});

/** Rules that leave no file out. */
export const SKIP_NOTHING = { maxFileSize: Number.POSITIVE_INFINITY, allowSecrets: ["*"] };

/** What may leave `folder`, as a file or in a commit. Without `secrets`, only the known formats count as secret. */
export async function uploadRulesOf(folder: string, rules: ScanRules, secrets?: HeldSecrets): Promise<UploadRules> {
  const { allowSecrets = [], maxFileSize = sizeFromEnvironment() ?? DEFAULT_MAX_FILE_SIZE } = rules;
  const allowed = allowSecrets.length > 0 ? await parsePatterns(allowSecrets) : undefined;
  const isAllowed = (path: string): boolean => allowed?.ignores(path) ?? false;
  const finder = secrets?.finderForFiles(folder, isAllowed) ?? new SecretFinder();
  return { finder, maxFileSize, allowSecrets, isAllowed };
}

function sizeFromEnvironment(): number | undefined {
  const text = process.env.CAIRN_MAX_FILE_SIZE;
  if (!text) return undefined;
  const size = bytesOf(text);
  if (size === undefined)
    throw new CliError("USAGE", "CAIRN_MAX_FILE_SIZE is not a size", `Write it like ${SIZE_EXAMPLE}.`);
  return size;
}
