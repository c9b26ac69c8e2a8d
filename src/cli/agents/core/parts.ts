/**
 * The names of the parts that a hook saves besides the workspaces: the transcript, a tar of its companion files, and
 * the last turn's prompt, reply and errors as JSON.
 */
export const PARTS = { history: "history", companions: "history-files.tar", turn: "turn" } as const;
