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
