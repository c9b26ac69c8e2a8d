import { expect } from "vitest";

/** Checks an error response: its status, its code, and text that its message must have. Returns the error. */
export function expectError(response, status: number, code: string, message: string | RegExp = "") {
  const error = response.status >= 400 ? response.body.error : undefined;
  expect({ status: response.status, code: error?.code }, response.text.slice(0, 300)).toEqual({ status, code });
  expect(error.message).toMatch(message);
  expect(error.requestId).toBe(response.headers.get("x-request-id"));
  return error;
}
