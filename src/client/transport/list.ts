import type { Page } from "../../protocol/values.js";

export interface PageParams {
  /** The size of a page, up to 100. Iteration goes on to the end of the list. */
  limit?: number;
  cursor?: string;
  /** The default is `desc`, newest first. */
  order?: "asc" | "desc";
}

/** A list on the server. `for await` fetches pages as they are needed. */
export class List<Item> implements AsyncIterable<Item> {
  /** One page: the first, or the one at `cursor`. It may be short or empty; only a null `nextCursor` ends the list. */
  readonly page: (cursor?: string) => Promise<Page<Item>>;

  constructor(page: (cursor?: string) => Promise<Page<Item>>) {
    this.page = page;
  }

  async *pages(): AsyncGenerator<Page<Item>, void> {
    let cursor: string | undefined;
    do {
      const page = await this.page(cursor);
      yield page;
      cursor = page.nextCursor ?? undefined;
    } while (cursor !== undefined);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Item, void> {
    for await (const page of this.pages()) yield* page.items;
  }

  /** All items, or the first `most`. */
  async toArray(most = Number.POSITIVE_INFINITY): Promise<Item[]> {
    const items: Item[] = [];
    if (most <= 0) return items;
    for await (const item of this) if (items.push(item) >= most) break;
    return items;
  }

  async first(): Promise<Item | undefined> {
    return (await this.toArray(1))[0];
  }
}
