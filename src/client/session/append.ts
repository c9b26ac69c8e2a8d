import { isJsonType } from "../../formats/text/content-type.js";
import type { Checkpoint } from "../../protocol/checkpoints.js";
import type { PartInput } from "../../protocol/save.js";
import { utf8Bytes } from "../base/bytes.js";
import { type CairnError, localError } from "../base/errors.js";
import type { Content, PartContent } from "../content/content.js";
import { encodeValue, TAGGED } from "../content/values.js";
import { JsonWriter } from "../json/writer.js";
import type { Checkpoints } from "../routes/checkpoints.js";
import type { RequestOptions } from "../transport/http.js";

/** The items of one call of `append`, serialised when it was made. */
export interface Items {
  /** As a part of their own. */
  part: PartContent;
  /** Their JSON without its brackets, as a plain part needs it. Undefined if they need tags. */
  plain: Uint8Array | undefined;
  /** The same for a tagged part, in which objects that look like tags are escaped. */
  tagged: Uint8Array;
}

/** Where items go in a stored JSON array. */
interface ArrayEnd {
  contentType: string;
  /** The offset of its closing bracket, and how many bytes there are from that on. */
  at: number;
  rest: number;
  isEmpty: boolean;
}

/** So much of a part's end is read to find its closing bracket. */
const END_BYTES = 256;

export function encodeItems(name: string, items: readonly unknown[]): Items {
  const json = Array.isArray(items) ? new JsonWriter({ tags: true }).write(items, [name]) : "";
  if (!json.startsWith("[")) throw cannotAppend(name, "the items must be an ordinary array");
  const part = encodeValue(name, items);
  const plain = part.contentType.endsWith(TAGGED) ? undefined : (part.source as Uint8Array).subarray(1, -1);
  return { part, plain, tagged: utf8Bytes(json.slice(1, -1)) };
}

/**
 * Adds items to parts that are JSON arrays, without their earlier items. It remembers where each array ends in the
 * handle's last checkpoint, so only the first append after a load or a whole save has to ask.
 */
export class Appender {
  private readonly client: { checkpoints: Checkpoints; content: Content };
  private checkpoint: string | undefined;
  private ends = new Map<string, ArrayEnd>();

  constructor(client: Appender["client"]) {
    this.client = client;
  }

  /**
   * Calls `save` with the delta that adds `items` to the part in the checkpoint `head`, or with undefined if that has no
   * such part.
   */
  async append(
    head: string,
    name: string,
    items: Items,
    options: RequestOptions,
    save: (input: PartInput | undefined) => Promise<Checkpoint>,
  ): Promise<Checkpoint> {
    const end = (this.checkpoint === head && this.ends.get(name)) || (await this.findEnd(head, name, options));
    if (!end) return save(undefined);
    const json = end.contentType.endsWith(TAGGED) ? items.tagged : items.plain;
    if (!json) throw cannotAppend(name, "it is plain JSON, and the items hold a value that is not");
    const source = new Uint8Array(json.length + Number(json.length > 0 && !end.isEmpty)).fill(0x2c, 0, 1);
    source.set(json, source.length - json.length);

    const { contentType, at, rest } = end;
    const { sha256: _, ...content } = await this.client.content.encode(
      name,
      { source, contentType },
      undefined,
      options,
    );
    // The closing bracket is copied, and not sent again, so that the items lie one after another in the log.
    const saved = await save({ ...content, delta: { base: head, ops: [[0, at], source.length, [at, rest]] } });
    this.ends.set(name, { ...end, at: at + source.length, isEmpty: end.isEmpty && source.length === 0 });
    return saved;
  }

  /** Records a save of the handle. It keeps what is known of the arrays that the save took over from its parent. */
  saved(checkpoint: Checkpoint, changed: readonly string[]): void {
    const isKept = ([name]: [string, ArrayEnd]): boolean =>
      checkpoint.parent === this.checkpoint && Object.hasOwn(checkpoint.parts, name) && !changed.includes(name);
    this.ends = new Map([...this.ends].filter(isKept));
    this.checkpoint = checkpoint.id;
  }

  private async findEnd(head: string, name: string, options: RequestOptions): Promise<ArrayEnd | undefined> {
    const { checkpoints } = this.client;
    const { parts } = await checkpoints.get(head, {}, options);
    const part = Object.hasOwn(parts, name) ? parts[name] : undefined;
    if (!part) return undefined;
    const { size, contentType } = part;
    const isJson = size > 0 && (contentType.endsWith(TAGGED) || isJsonType(contentType));
    const offset = Math.max(0, size - END_BYTES);
    const last = isJson ? await checkpoints.readPart(head, name, { ...options, offset }) : [];
    // JSON that ends in a bracket is an array. One character stands for each byte, so that lengths stay those of bytes.
    const [, before, closing] = /([^ \t\r\n])[ \t\r\n]*(\][ \t\r\n]*)$/.exec(String.fromCharCode(...last)) ?? [];
    if (!closing) throw cannotAppend(name, "it is not a JSON array");
    return { contentType, at: size - closing.length, rest: closing.length, isEmpty: before === "[" };
  }
}

export function cannotAppend(name: string, why: string): CairnError {
  return localError("BAD_REQUEST", `Cannot append to the part ${JSON.stringify(name)}: ${why}`, {
    hint: "Give the whole part to save().",
  });
}
