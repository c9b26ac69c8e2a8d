/** Every error code of the API, with its HTTP status. */
export const ERROR_STATUS = {
  BAD_REQUEST: 400,
  UNAUTHORIZED: 401,
  FORBIDDEN: 403,
  QUOTA_EXCEEDED: 403,
  NOT_FOUND: 404,
  CONFLICT: 409,
  HEAD_MOVED: 409,
  OFFSET_MISMATCH: 409,
  BASE_GONE: 409,
  IDEMPOTENCY_MISMATCH: 409,
  TRACE_MISMATCH: 409,
  VERSION_MISMATCH: 409,
  STALE: 409,
  PINNED: 409,
  TOO_LARGE: 413,
  RATE_LIMITED: 429,
  INTERNAL_SERVER_ERROR: 500,
  DATA_CORRUPT: 500,
  UNAVAILABLE: 503,
  STORAGE_FULL: 507,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;

/** Starts the message of the `NOT_FOUND` for a path that is no route. The SDKs tell it from a missing thing by this. */
export const NO_ROUTE = "There is no route";

export interface ErrorExtras {
  /** What the caller can do about it. */
  hint?: string;
  details?: Record<string, unknown>;
}

export interface ErrorBody {
  error: { code: ErrorCode; message: string; requestId: string } & ErrorExtras;
}

/** An error that the Worker answers with. Its message is shown to the caller. */
export class ApiError extends Error {
  readonly code: ErrorCode;
  readonly extras: ErrorExtras;

  constructor(code: ErrorCode, message: string, extras: ErrorExtras = {}, cause?: unknown) {
    super(message, { cause });
    this.name = "ApiError";
    this.code = code;
    this.extras = extras;
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}

/** A user's text inside a message: quoted, escaped and cut short. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 120 ? `${text.slice(0, 120)}…` : text);
}
