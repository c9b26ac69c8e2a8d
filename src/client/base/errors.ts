import { ERROR_STATUS, type ErrorCode } from "../../protocol/errors.js";

/** The API's error codes, and three of the SDK's own for a request that got no answer from the API. */
export type CairnErrorCode = ErrorCode | "NETWORK_ERROR" | "TIMEOUT" | "BAD_RESPONSE";

export interface CairnErrorFields {
  status?: number;
  requestId?: string;
  hint?: string;
  details?: Record<string, unknown>;
  retryAfterSeconds?: number;
  cause?: unknown;
}

/** A program that both imports and requires the SDK has two `CairnError` classes. They share this mark. */
const MARK = Symbol.for("cairn.error");

/** Any failure of the SDK. An aborted call rejects with its signal's reason instead. */
export class CairnError extends Error {
  override readonly name: string = "CairnError";
  readonly code: CairnErrorCode;
  /** The HTTP status, or 0 if there was no answer. */
  readonly status: number;
  readonly requestId: string | undefined;
  /** What the caller can do about it. */
  readonly hint: string | undefined;
  readonly details: Record<string, unknown>;
  readonly retryAfterSeconds: number | undefined;

  constructor(code: CairnErrorCode, message: string, fields: CairnErrorFields = {}) {
    super(message, fields.cause === undefined ? undefined : { cause: fields.cause });
    this.code = code;
    this.status = fields.status ?? 0;
    this.requestId = fields.requestId;
    this.hint = fields.hint;
    this.details = fields.details ?? {};
    this.retryAfterSeconds = fields.retryAfterSeconds;
    Object.defineProperty(this, MARK, { value: true });
  }
}

/** The server, or something in front of it, answered with an error. */
export class CairnHttpError extends CairnError {
  override readonly name = "CairnHttpError";
}

/** The connection failed or broke. A write may have happened all the same. */
export class CairnNetworkError extends CairnError {
  override readonly name = "CairnNetworkError";

  constructor(message: string, fields?: CairnErrorFields) {
    super("NETWORK_ERROR", message, fields);
  }
}

/** The server was silent for longer than `timeoutMs`. A write may have happened all the same. */
export class CairnTimeoutError extends CairnError {
  override readonly name = "CairnTimeoutError";

  constructor(message: string, fields?: CairnErrorFields) {
    super("TIMEOUT", message, fields);
  }
}

/** Whether `error` is a `CairnError`, and has one of `codes` if any are given. */
export function isCairnError<Code extends CairnErrorCode>(
  error: unknown,
  ...codes: Code[]
): error is CairnError & { code: Code } {
  return MARK in Object(error) && (codes.length === 0 || codes.some((code) => code === (error as CairnError).code));
}

/** A fault that the SDK finds itself, with the code and status that the server would give it. */
export function localError(code: ErrorCode, message: string, fields: CairnErrorFields = {}): CairnError {
  return new CairnError(code, message, { status: ERROR_STATUS[code], ...fields });
}
