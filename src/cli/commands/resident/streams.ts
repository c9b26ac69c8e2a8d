// A hook's standard streams. This file is part of the launcher too.
import type { Printout } from "../../actions/answer-hook.js";

/** Input that cannot be read counts as cut off there, and is then refused as no hook's. */
export function readHookInput(): Promise<string> {
  if (process.stdin.isTTY) return Promise.resolve("");
  const chunks: Buffer[] = [];
  return new Promise((resolve) => {
    const finish = (): void => resolve(new TextDecoder().decode(Buffer.concat(chunks)));
    process.stdin.on("data", (chunk: Buffer) => chunks.push(chunk));
    process.stdin.on("end", finish).on("error", finish);
  });
}

/**
 * Prints, and exits with 0. Exiting at once ends any request that is still running, so that the agent does not wait for
 * it. Its entry stays queued.
 */
export async function endHook({ stdout, stderr }: Printout): Promise<never> {
  if (stderr) await write(process.stderr, stderr);
  if (stdout) await write(process.stdout, stdout);
  process.exit(0);
}

/** An agent that has closed the pipe does not want the message, so an error is ignored. */
const write = (stream: NodeJS.WriteStream, text: string): Promise<unknown> =>
  new Promise((resolve) => stream.on("error", resolve).write(text, resolve));
