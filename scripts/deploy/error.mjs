/** A step failed, and the message says which and why. */
export class DeployError extends Error {}
