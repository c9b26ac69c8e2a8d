// The benchmark's large file and forks, smaller. The scenarios check what comes back, and these tests check the counts.
import { readForks } from "../../bench/rows/forks.js";
import { saveEditedFile } from "../../bench/rows/large-file.js";
import { useServer } from "../harness/server.js";

const server = useServer();

test("a stream of more than a page of chunks, edited and saved by a new client, stores and sends about the change", async () => {
  const { stored, sent, allowed } = await saveEditedFile(server, 40e6);
  expect(Math.max(stored, sent)).toBeLessThan(allowed);
});

test("of 16 forks that were extended in turn, reading one fetches and decodes at most twice its bytes", async () => {
  const { size, fetched, decoded, gets } = await readForks(server, 6);
  expect(gets).toBeGreaterThan(0);
  expect(fetched).toBeLessThanOrEqual(2 * size);
  expect(decoded).toBeGreaterThanOrEqual(size);
  expect(decoded).toBeLessThanOrEqual(2 * size);
});
