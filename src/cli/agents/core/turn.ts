/** The place in a transcript where a turn begins. If the transcript has only grown, the next read starts there. */
export interface TurnStart {
  /** The turn's number. The first prompt starts turn 1, and what comes before it is turn 0. */
  number: number;
  offset: number;
}

/** A transcript's last turn: its last prompt, and all that came after. */
export interface Turn extends TurnStart {
  prompt: string;
  /** The last text that the assistant wrote, unless a tool was called after it. */
  reply: string;
  lastMessageId?: string;
  tools: Map<string, number>;
  /** The paths given to editing tools. */
  edited: Set<string>;
  tokens: { input: number; output: number; cacheRead: number; cacheWrite: number };
  durationMs: number;
  errors: { source: string; message: string }[];
}

/** A turn in which nothing has been said or done yet. */
export function emptyTurn({ number, offset }: TurnStart = { number: 0, offset: 0 }): Turn {
  const tokens = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  return {
    number,
    offset,
    prompt: "",
    reply: "",
    tools: new Map(),
    edited: new Set(),
    tokens,
    durationMs: 0,
    errors: [],
  };
}
