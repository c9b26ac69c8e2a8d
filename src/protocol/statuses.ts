// Apart from the schemas, so that the CLI and the page can have the lists without zod.

export const SESSION_STATUSES = ["running", "waiting", "completed", "failed", "interrupted"] as const;

/** What an attachment may say of its checkpoint. If one request says several, the first of these holds. */
export const ATTACHED_STATUSES = ["waiting", "failed", "running"] as const;
