import type { Checkpoint, Part } from "../../protocol/checkpoints.js";
import { bestBase, type PartCache } from "../content/cache.js";
import type { Content } from "../content/content.js";
import { decodeValue } from "../content/values.js";
import type { Checkpoints, IncludeParams } from "../routes/checkpoints.js";
import type { Loaded, ReadPartsOptions } from "./options.js";

interface Client {
  checkpoints: Checkpoints;
  content: Content;
  cache: PartCache;
}

/** Reads parts as values for a session handle. It downloads only what the cache lacks, and caches what it read. */
export class PartReader {
  private readonly client: Client;
  private readonly namespace: string;

  constructor(client: Client, namespace = "") {
    this.client = client;
    this.namespace = namespace;
  }

  /** The name under which the cache keeps the parts of this session and namespace. */
  cacheScope(session: string, namespace = this.namespace): string {
    return JSON.stringify([session, namespace]);
  }

  async read<Shape>(session: string, id: string, options: ReadPartsOptions): Promise<Loaded<Shape>> {
    const checkpoint = await this.client.checkpoints.get(id, this.includeParams(session, options), options);
    return (await this.decode(session, checkpoint, options)) as Loaded<Shape>;
  }

  /** The query that makes the server send the wanted parts with a checkpoint, as deltas against the cached ones. */
  includeParams(session: string, { parts }: ReadPartsOptions): IncludeParams {
    if (parts?.length === 0) return {};
    return {
      include: ["deltas"],
      have: bestBase(this.client.cache.get(this.cacheScope(session))),
      part: parts && [...parts],
    };
  }

  /** The values of a checkpoint that was fetched with `includeParams`. */
  async decode(session: string, checkpoint: Checkpoint, options: ReadPartsOptions): Promise<Loaded> {
    const { cache, content } = this.client;
    const scope = this.cacheScope(session);
    const held = await content.resolve(checkpoint, { ...options, held: cache.get(scope), names: options.parts });
    cache.advance(scope, checkpoint, held);
    const values = [...held].map(([name, part]) => [name, decodeValue(part.bytes, part.contentType)]);
    const described = Object.entries(checkpoint.parts).map(([name, part]) => [name, withoutContent(part)]);
    return { checkpoint: { ...checkpoint, parts: Object.fromEntries(described) }, parts: Object.fromEntries(values) };
  }
}

function withoutContent({ base64, text, json, delta, ...description }: Part): Part {
  return description;
}
