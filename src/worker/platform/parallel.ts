/** Works through items in order, `width` at a time, while `mayGoOn`. All work has ended before a failure is thrown. */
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
