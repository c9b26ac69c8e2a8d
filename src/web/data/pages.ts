import { useState } from "preact/hooks";
import type { List, Page } from "../../client/index.js";

/**
 * Reads pages until it has `count` items or the list ends. The server scans a limited number of rows for each request,
 * so a page may be short or empty although more items follow.
 */
export async function readAtLeast<Item>(list: List<Item>, count: number, cursor?: string): Promise<Page<Item>> {
  const page = await list.page(cursor);
  while (page.items.length < count && page.nextCursor !== null) {
    const next = await list.page(page.nextCursor);
    page.items.push(...next.items);
    page.nextCursor = next.nextCursor;
  }
  return page;
}

/** A list, the part of it that has been read, and how many more items to read at a time. */
export interface PagedList<Item> {
  list: List<Item>;
  first: Page<Item>;
  step: number;
}

export interface Pages<Item> {
  items: Item[];
  /** Undefined once the list has ended. */
  showMore?(): Promise<void>;
}

/** The items of a list that are shown. One that moves in the list between two reads is shown once. */
export function usePages<Item>({ list, first, step }: PagedList<Item>, identify: (item: Item) => string): Pages<Item> {
  const [{ items, nextCursor }, setPage] = useState(first);
  const showMore = async (): Promise<void> => {
    const next = await readAtLeast(list, step, nextCursor ?? undefined);
    setPage({ ...next, items: [...items, ...next.items] });
  };
  return {
    items: [...new Map(items.map((item) => [identify(item), item])).values()],
    showMore: nextCursor === null ? undefined : showMore,
  };
}
