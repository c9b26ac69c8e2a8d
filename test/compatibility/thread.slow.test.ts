import { readFileSync } from "node:fs";
import { join } from "node:path";
import { HumanMessage } from "@langchain/core/messages";
import { Command } from "@langchain/langgraph";
import { SHAPES } from "../../bench/shapes.js";
import { CairnSaver } from "../../src/adapters/langgraph/index.js";
import { prose } from "../harness/data.js";
import { useServer } from "../harness/server.js";
import { withOldWorker } from "./old-worker.js";
import { FIXTURES } from "./stored.js";

const server = useServer();

/**
 * The first release's saver and Worker ran the benchmark's graph `interrupt` for a turn and a half, and exported it. Its
 * nth message is `prose(n, length)`, and its subgraph waits for the sixth.
 */
const WAITING_THREAD = join(FIXTURES, "waiting-thread-0.1.0.cairn");

test.for(["store", "export"])(
  "a thread at an interrupt in the first release's %s goes on, and comes to store its text once",
  async (from) => {
    const owner = await server.newOwner();
    const importThread = () => owner.ok("POST", "/v1/imports", readFileSync(WAITING_THREAD));
    await (from === "store" ? withOldWorker(server, importThread) : importThread());
    let said = 5;
    const say = (length) => prose(++said, length);
    const invoke = (input) =>
      SHAPES.interrupt
        .compile({ checkpointer: new CairnSaver({ url: server.url, token: owner.token }), say, delta: false })
        .invoke(input, { configurable: { thread_id: "thread" } });
    const resume = () => invoke(new Command({ resume: say(400) }));
    const logged = async () => (await server.sql("SELECT total(length) AS length FROM logs"))[0].length;

    await resume();
    const before = await logged();
    await invoke({ messages: [new HumanMessage(say(400))] });
    const { messages } = await resume();
    expect(messages.map(({ content }) => content)).toEqual(
      Array.from({ length: 9 }, (_, index) => prose(index + 1, index % 3 === 1 ? 3600 : 400)),
    );
    expect((await logged()) - before).toBeLessThan(13_000);
  },
);
