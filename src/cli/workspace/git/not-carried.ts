/** A piece of git's state that a capture does not hold. */
export interface NotCarried {
  /** A clause that names it and says why. */
  message: string;
  /** Whether it is work that goes with the machine. It is not if it was left out on purpose, as a secret is. */
  lost: boolean;
}

/** `reason` is `secret`, `too-large` or `unsupported`. */
export const leftOutByRule = (what: string, reason: string): NotCarried => ({
  message: `${what} was left out (${reason})`,
  lost: reason !== "secret",
});

export const unreadable = (what: string, cause: string): NotCarried => ({
  message: `${what} could not be read, and was not saved (${cause})`,
  lost: true,
});
