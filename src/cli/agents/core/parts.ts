/** The parts of a Claude Code checkpoint, apart from its volumes. */
export const PARTS = { history: "history", companions: "history-files.tar", turn: "turn" } as const;
