import { once } from "node:events";
import { undefinedOn } from "../../base/errors.js";
import type { Progress, Reporter } from "../../base/reporter.js";
import { formatBytes, safeJson, safeLine, safeText } from "../../base/text.js";

const BAR_WIDTH = 24;
const REDRAW_MS = 100;
const CLEAR_LINE = "\r\u001b[2K";

/**
 * Prints for a command: data to standard output, and notes, warnings and progress to standard error. Control codes are
 * escaped, so that stored text cannot control the terminal.
 */
export class Output implements Reporter {
  readonly json: boolean;
  private drawnAt = 0;

  constructor(json: boolean) {
    this.json = json;
  }

  /** Prints the command's result: `data` with `--json`, else the lines. A line break inside a line is escaped. */
  result(data: unknown, lines: () => string[]): void {
    if (this.json) this.write(`${safeJson(data, 2)}\n`);
    else this.lines(lines());
  }

  lines(lines: string[]): void {
    this.write(lines.map((line) => `${line.split("\t").map(safeLine).join("\t")}\n`).join(""));
  }

  /** Prints stored bytes. A pipe or a file gets them exactly, and a terminal gets them with control codes escaped. */
  async bytes(chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Promise<void> {
    const decoder = process.stdout.isTTY ? new TextDecoder() : undefined;
    for await (const chunk of chunks) {
      const written = this.write(decoder ? safeText(decoder.decode(chunk, { stream: true })) : chunk);
      if (!written && !(await undefinedOn(once(process.stdout, "drain"), "EPIPE"))) return;
    }
    if (decoder) this.write(safeText(decoder.decode()));
  }

  /** Prints a message for the user on standard error, also with `--json`. */
  note(message: string): void {
    this.clear();
    process.stderr.write(`${safeLine(message)}\n`);
  }

  warn(message: string): void {
    this.note(`warning: ${message}`);
  }

  /** A bar on standard error, if that is a terminal. The next output, or the command's end, erases it. */
  progress(label: string): Progress {
    if (!process.stderr.isTTY || process.env.TERM === "dumb") return () => {};
    return (done, total) => {
      if (Date.now() - this.drawnAt < REDRAW_MS) return;
      this.drawnAt = Date.now();
      const filled = total ? Math.round(BAR_WIDTH * Math.min(1, done / total)) : 0;
      const amount = total
        ? `[${"#".repeat(filled).padEnd(BAR_WIDTH, "-")}] ${formatBytes(done)} of ${formatBytes(total)}`
        : formatBytes(done);
      const line = `${safeLine(label)} ${amount}`.slice(0, (process.stderr.columns || 80) - 1);
      process.stderr.write(`${CLEAR_LINE}${line}`);
    };
  }

  clear(): void {
    if (this.drawnAt > 0) process.stderr.write(CLEAR_LINE);
    this.drawnAt = 0;
  }

  private write(data: string | Uint8Array): boolean {
    this.clear();
    return process.stdout.write(data);
  }
}
