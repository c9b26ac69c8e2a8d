export interface Settings {
  /** Shrinks a full-size count by the chosen scale. */
  scaled(count: number): number;
  /** False on a busy machine, where only counts mean anything. */
  times: boolean;
  transcripts: string[];
  savers: string[];
  shapes: string[];
  /** Whether the shapes row makes a new saver for every turn. */
  freshSavers: boolean;
  postgresUrl?: string;
}

/** A line of the table. One with a target says whether it was met. */
export interface Finding {
  work: string;
  result: string;
  target?: string;
  met?: boolean;
}

export type Row = (settings: Settings) => AsyncGenerator<Finding>;

export const number = (value: number, digits = 0): string =>
  value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });

export const bytes = (value: number): string =>
  value < 1e6 ? `${number(value / 1e3)} KB` : `${number(value / 1e6, value < 1e7 ? 2 : 1)} MB`;

export const time = (milliseconds: number): string => `${number(milliseconds, milliseconds < 100 ? 1 : 0)} ms`;

export const HEADING = "| Work | Result | Target | Met |\n|---|---|---|---|";

export function tableLine({ work, result, target = "", met }: Finding): string {
  return `| ${work} | ${result} | ${target} | ${met === undefined ? "" : met ? "yes" : "**no**"} |`;
}
