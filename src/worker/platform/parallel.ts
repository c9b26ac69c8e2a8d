/**
 * Runs `work` on the items in order, `width` at a time, and starts no more once `mayGoOn` is false. If any fails, the
 * error is thrown only after all running work has ended.
 */
export async function inParallel<Item extends object>(
  items: readonly Item[],
  width: number,
  work: (item: Item) => Promise<void>,
  mayGoOn: () => boolean = () => true,
): Promise<void> {
  const queue = [...items];
  const worker = async (): Promise<void> => {
    for (let item = queue.shift(); item && mayGoOn(); item = queue.shift()) await work(item);
  };
  const workers = Array.from({ length: width }, worker);
  await Promise.allSettled(workers);
  await Promise.all(workers);
}
