/**
 * The exit codes, which scripts rely on. 2 is not used, because Claude Code blocks the tool call when a hook exits with
 * 2.
 */
export const EXIT = {
  ok: 0,
  failed: 1,
  notFound: 3,
  denied: 4,
  conflict: 5,
  unavailable: 6,
  damaged: 7,
  limit: 8,
  incomplete: 9,
  usage: 64,
} as const;

/**
 * The exit code for each error code: first those of the API and the SDK, then the CLI's own. Any other exits with
 * `failed`.
 */
const EXIT_OF = {
  BAD_REQUEST: EXIT.usage,
  UNAUTHORIZED: EXIT.denied,
  FORBIDDEN: EXIT.denied,
  NOT_FOUND: EXIT.notFound,
  CONFLICT: EXIT.conflict,
  HEAD_MOVED: EXIT.conflict,
  OFFSET_MISMATCH: EXIT.conflict,
  BASE_GONE: EXIT.conflict,
  IDEMPOTENCY_MISMATCH: EXIT.conflict,
  TRACE_MISMATCH: EXIT.conflict,
  VERSION_MISMATCH: EXIT.conflict,
  STALE: EXIT.conflict,
  PINNED: EXIT.conflict,
  QUOTA_EXCEEDED: EXIT.limit,
  STORAGE_FULL: EXIT.limit,
  TOO_LARGE: EXIT.limit,
  RATE_LIMITED: EXIT.unavailable,
  INTERNAL_SERVER_ERROR: EXIT.unavailable,
  UNAVAILABLE: EXIT.unavailable,
  NETWORK_ERROR: EXIT.unavailable,
  TIMEOUT: EXIT.unavailable,
  BAD_RESPONSE: EXIT.unavailable,
  DATA_CORRUPT: EXIT.damaged,
  INCOMPLETE: EXIT.incomplete,
  USAGE: EXIT.usage,
  FAILED: EXIT.failed,
} as const;
export type FailureCode = keyof typeof EXIT_OF;

const HINTS: Partial<Record<FailureCode, string>> = {
  UNAUTHORIZED: "Run `cairn login`, or set CAIRN_TOKEN.",
  FORBIDDEN: "`cairn login --status` shows this token's scopes and session.",
  NOT_FOUND: "`cairn sessions` and `cairn list` show what this token can see.",
  NETWORK_ERROR: "Check CAIRN_URL and that the server is running; `cairn serve` starts a local one.",
  TIMEOUT: "Check the connection, and try again.",
  DATA_CORRUPT: "`cairn verify --deep` names every checkpoint that is affected.",
  QUOTA_EXCEEDED: "`cairn usage` shows the quota.",
};

const FULL_DISK_HINT =
  "Make room on the disk. Cairn keeps a copy of the files under XDG_STATE_HOME, which may be on another.";

/** Whether a message of Node's or of git's says that the disk or the user's quota is full. */
export const isAboutFullDisk = (message: string): boolean =>
  /no space left on device|out of diskspace|disk quota exceeded/i.test(message);

/** A failure that the CLI itself found. The message names the cause, the hint says what to do. */
export class CliError extends Error {
  readonly code: FailureCode;
  readonly hint: string | undefined;

  constructor(code: FailureCode, message: string, hint?: string, cause?: unknown) {
    super(message, { cause });
    this.name = "CliError";
    this.code = code;
    this.hint = hint;
  }
}

/** Content that this machine kept for sending no longer matches its hash, so sending it again cannot help. */
export class LocalDamageError extends CliError {}

export interface Failure {
  code: FailureCode;
  message: string;
  hint?: string;
  requestId?: string;
  details?: unknown;
}

/** Describes any thrown value. It reads fields and does not test classes, so that the SDK need not be loaded. */
export function failureOf(error: unknown): Failure {
  if (!(error instanceof Error)) return { code: "FAILED", message: String(error) };
  const { code, hint, requestId, details } = error as Partial<Failure>;
  const known = code !== undefined && Object.hasOwn(EXIT_OF, code) ? code : "FAILED";
  const usualHint = known === "FAILED" && isAboutFullDisk(error.message) ? FULL_DISK_HINT : HINTS[known];
  return { code: known, message: error.message, hint: hint ?? usualHint, requestId, details };
}

export function exitCodeOf(failure: Failure): number {
  return EXIT_OF[failure.code];
}

/** Whether an error, of the system, the SDK or the CLI, has one of these codes. */
export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof Error && "code" in error && codes.includes(String(error.code));
}

/** The promise's value, or undefined if it fails with one of these codes. */
export async function undefinedOn<Value>(promise: Promise<Value>, ...codes: string[]): Promise<Value | undefined> {
  try {
    return await promise;
  } catch (error) {
    if (hasCode(error, ...codes)) return undefined;
    throw error;
  }
}
