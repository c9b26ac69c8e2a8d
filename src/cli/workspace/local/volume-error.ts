import { quote } from "../../../protocol/errors.js";

/** Runs one volume's work, so that any failure names the volume. The error keeps its class and code. */
export async function withVolumeInErrors<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    const prefix = `Volume ${quote(name)}: `;
    if (error instanceof Error && !(error instanceof DOMException) && !error.message.startsWith(prefix)) {
      error.message = prefix + error.message;
    }
    throw error;
  }
}
