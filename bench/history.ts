import type { Cairn } from "../src/client/index.js";
import { line4k, type Text } from "./text.js";

/** A JSONL history that grows by 4 KB a step. */
export class History {
  private buffer = Buffer.alloc(1 << 20);
  private length = 0;
  private lines = 0;
  private readonly text: Text;

  constructor(text: Text, startingBytes = 0) {
    this.text = text;
    while (this.length < startingBytes) this.grow();
  }

  get bytes(): Buffer {
    return this.buffer.subarray(0, this.length);
  }

  /** Adds a line, and returns the whole. */
  grow(): Buffer {
    const line = line4k(this.text, this.lines++);
    if (this.length + line.length > this.buffer.length)
      this.buffer = Buffer.concat([this.buffer], 2 * this.buffer.length);
    this.length += line.copy(this.buffer, this.length);
    return this.bytes;
  }

  /** Saves so many steps through the SDK, and returns the last checkpoint's id. */
  async saveSteps(session: ReturnType<Cairn["session"]>, steps: number, linesEach = 1): Promise<string> {
    let id = "";
    for (let step = 0; step < steps; step++) {
      for (let line = 0; line < linesEach; line++) this.grow();
      ({ id } = await session.save({ history: this.bytes }));
    }
    return id;
  }

  /** Throws unless the bytes are this history's. */
  check(found: Uint8Array): void {
    if (!this.bytes.equals(found)) throw new Error("The history came back changed");
  }
}
