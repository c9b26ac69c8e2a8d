import type { NewShare, Share, SharedCheckpoint, ShareRequest, ShareRevocation } from "../../protocol/shares.js";
import { checkNames } from "../base/options.js";
import { download, downloadBytes, type ReadOptions } from "../transport/download.js";
import { type DryRunOptions, type IdempotentOptions, type RequestOptions, Routes } from "../transport/http.js";
import type { List, PageParams } from "../transport/list.js";
import { openStream } from "../transport/streams.js";
import { path } from "../transport/url.js";

export class Shares extends Routes {
  /** Gives read access to one checkpoint. The answer is the only place where the secret is shown. */
  async create(request: ShareRequest, options?: IdempotentOptions): Promise<NewShare> {
    return this.http.write({ method: "POST", path: "/v1/shares", json: request }, options);
  }

  list(query: PageParams & { checkpoint?: string } = {}, options?: RequestOptions): List<Share> {
    checkNames("shares.list()", query, ["checkpoint"]);
    return this.http.list("/v1/shares", query, options);
  }

  async revoke(id: string, options: DryRunOptions = {}): Promise<ShareRevocation> {
    const query = { dryRun: options.dryRun };
    return this.http.write({ method: "DELETE", path: path`/v1/shares/${id}`, query }, options);
  }
}

/** Reads a shared checkpoint. The client's token must be the share's secret. */
export class Shared extends Routes {
  async get(options?: RequestOptions): Promise<SharedCheckpoint> {
    return this.http.json({ method: "GET", path: "/v1/shared" }, options);
  }

  async readPart(name: string, options: ReadOptions = {}): Promise<Uint8Array> {
    return downloadBytes(this.http, path`/v1/shared/parts/${name}`, name, options);
  }

  async streamPart(name: string, options: ReadOptions = {}): Promise<ReadableStream<Uint8Array>> {
    return openStream(download(this.http, path`/v1/shared/parts/${name}`, name, options));
  }
}
