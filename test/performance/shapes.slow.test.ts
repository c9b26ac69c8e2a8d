// The benchmark's graphs, for a few turns. One that sent or stored its conversation again would be far over.
import { runThread } from "../../bench/rows/shapes.js";
import { cairnStore } from "../../bench/savers.js";
import { SHAPES } from "../../bench/shapes.js";
import { useServer } from "../harness/server.js";

const server = useServer();

test.for(Object.entries(SHAPES))(
  "a turn of the graph %s, by a new saver, sends and stores its new text once",
  async ([, shape]) => {
    const store = await cairnStore(server);
    // D1 grows by whole pages, which is too coarse for so few turns. The logs' length is what is stored, uncompressed.
    const logged = async () => (await server.sql("SELECT total(length) AS length FROM logs"))[0].length;
    const growth = async (work) => {
      const before = await logged();
      await work();
      return (await logged()) - before;
    };
    const [, late] = await runThread({ ...store, growth }, shape, [3, 2], { freshSavers: true });
    // The target allows nothing for pending writes, each of which has a name, a hash, a record and JSON around its text.
    expect(late.sent).toBeLessThan(late.maySend + 500 * late.pendingWrites);
    expect(late.stored).toBeLessThan(0.7 * late.maySend + 300 * late.pendingWrites);
    // All their text goes into the state, so no turn should spend a request on reading more.
    expect(await server.sql("SELECT fields FROM checkpoints WHERE fields LIKE '%byProducts%'")).toEqual([]);
  },
);
