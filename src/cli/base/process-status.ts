import { readFileSync } from "node:fs";

export interface ProcessStatus {
  /** A background process that has ended keeps its id for ever in a container whose first process does not collect it. */
  hasEnded: boolean;
  /** Tells a process from a later one with the same id. */
  startTime: string;
}

/** What Linux says of a process. Undefined if there is none, or if this system does not tell. */
export function statusOfProcess(pid: number): ProcessStatus | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    // These are the fields from the third on. The second is the program's name, which may hold spaces.
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return { hasEnded: fields[0] === "Z", startTime: fields[19] ?? "" };
  } catch {
    return undefined;
  }
}
