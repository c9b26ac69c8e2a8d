/** Takes the number of bytes done so far, and the total if that is known. */
export type Progress = (done: number, total?: number) => void;

/** Receives what an action has to tell the user while it runs. Each front end decides how, and whether, to show it. */
export interface Reporter {
  note(message: string): void;
  warn(message: string): void;
  /** Starts to report on one upload or download. */
  progress(label: string): Progress;
}
