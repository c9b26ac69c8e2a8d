// Graphs as people write them. Each has a channel `messages`, and takes every text that it makes up from `say`.
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, HumanMessage, RemoveMessage, SystemMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import {
  Annotation,
  Command,
  DeltaChannel,
  END,
  interrupt,
  MessagesAnnotation,
  messagesDeltaReducer,
  Send,
  START,
  StateGraph,
} from "@langchain/langgraph";
import type { BaseCheckpointSaver } from "@langchain/langgraph-checkpoint";
import { createAgent } from "langchain";
import { z } from "zod";
import type { Text } from "./text.js";

export interface Setup {
  checkpointer: BaseCheckpointSaver;
  say: Text;
  /** Whether `messages` is a `DeltaChannel`. */
  delta: boolean;
}

export interface Shape {
  title: string;
  compile(setup: Setup);
  /** The input of the thread's first turn, besides its message. */
  firstInput?(say: Text): object;
  /** True if every turn stops at an interrupt, and is resumed. */
  resumes?: boolean;
  /** True if the graph has a state of its own, which cannot be given a `DeltaChannel`. */
  fixedState?: boolean;
}

export const QUESTION = 400;
const ANSWER = 3600;
const FAN_OUT = 20;
const KEPT_MESSAGES = 20;

function graphOf({ delta }: Setup, channels = {}) {
  const messages = delta ? () => new DeltaChannel(messagesDeltaReducer) : MessagesAnnotation.spec.messages;
  return new StateGraph(Annotation.Root({ messages, ...channels }));
}

const answer =
  ({ say }: Setup, length = ANSWER) =>
  () => ({ messages: [new AIMessage(say(length))] });

const oneNode = (setup: Setup, node, channels = {}) =>
  graphOf(setup, channels).addNode("node", node).addEdge(START, "node");

const withSaver = (build: (setup: Setup) => { compile(options: object) }) => (setup: Setup) =>
  build(setup).compile({ checkpointer: setup.checkpointer });

/** Calls two tools for each question, and then answers. */
class ScriptedModel extends BaseChatModel {
  private readonly say: Text;

  constructor(say: Text) {
    super({});
    this.say = say;
  }

  _llmType() {
    return "scripted";
  }

  bindTools() {
    return this;
  }

  async _generate(messages) {
    const calls = [0, 1].map((call) => ({ id: `call-${messages.length}-${call}`, name: "search", args: { call } }));
    const message = HumanMessage.isInstance(messages.at(-1))
      ? new AIMessage({ content: "", tool_calls: calls })
      : new AIMessage(this.say(ANSWER / 3));
    return { generations: [{ text: "", message }] };
  }
}

export const SHAPES: Record<string, Shape> = {
  plain: {
    title: "One node that returns its new message",
    compile: withSaver((setup) => oneNode(setup, answer(setup))),
  },
  "whole-list": {
    title: "The node returns the whole list",
    compile: withSaver((setup) =>
      oneNode(setup, ({ messages }) => ({ messages: [...messages, new AIMessage(setup.say(ANSWER))] })),
    ),
  },
  subgraph: {
    title: "The node is a subgraph",
    compile: withSaver((setup) => oneNode(setup, oneNode(setup, answer(setup)).compile())),
  },
  send: {
    title: "An edge sends the whole state",
    compile: withSaver((setup) =>
      graphOf(setup)
        .addNode("node", answer(setup))
        .addConditionalEdges(START, (state) => new Send("node", state)),
    ),
  },
  agent: {
    title: "`createAgent` with two tool calls",
    fixedState: true,
    compile: ({ checkpointer, say }) =>
      createAgent({
        model: new ScriptedModel(say),
        tools: [tool(() => say(ANSWER / 3), { name: "search", schema: z.object({ call: z.number() }) })],
        checkpointer,
      }).graph,
  },
  supervisor: {
    title: "A supervisor with two subgraphs",
    compile: withSaver((setup) => {
      const worker = () => oneNode(setup, answer(setup, ANSWER / 2)).compile();
      const route = ({ messages }) => new Command({ goto: [END, "research", "write"][messages.length % 3] });
      return graphOf(setup)
        .addNode("supervisor", route, { ends: ["research", "write", END] })
        .addNode("research", worker())
        .addNode("write", worker())
        .addEdge(START, "supervisor")
        .addEdge("research", "supervisor")
        .addEdge("write", "supervisor");
    }),
  },
  "fan-out": {
    title: `A fan-out of ${FAN_OUT}, each sent the whole state`,
    compile: withSaver((setup) =>
      graphOf(setup)
        .addNode("node", answer(setup, ANSWER / 4))
        .addConditionalEdges(START, (state) => Array.from({ length: FAN_OUT }, () => new Send("node", state))),
    ),
  },
  "large-channel": {
    title: "A subgraph, and 200 KB in a channel that never changes",
    firstInput: (say) => ({ manual: say(200_000) }),
    compile: withSaver((setup) => {
      const channels = () => ({ manual: Annotation() });
      return oneNode(setup, oneNode(setup, answer(setup), channels()).compile(), channels());
    }),
  },
  summarised: {
    title: "Old messages are summarised and removed",
    compile: withSaver((setup) =>
      oneNode(setup, ({ messages }) => {
        const old = messages.length > KEPT_MESSAGES ? messages.slice(0, -KEPT_MESSAGES / 2) : [];
        const summary = old.length > 0 ? [new SystemMessage(setup.say(QUESTION))] : [];
        const removals = old.map(({ id }) => new RemoveMessage({ id }));
        return { messages: [...removals, ...summary, new AIMessage(setup.say(ANSWER))] };
      }),
    ),
  },
  interrupt: {
    title: "A subgraph asks for approval of its draft, and is resumed",
    resumes: true,
    compile: withSaver((setup) => {
      const review = ({ messages }) => ({ messages: [new HumanMessage(interrupt(messages.at(-1).content))] });
      return oneNode(
        setup,
        oneNode(setup, answer(setup)).addNode("review", review).addEdge("node", "review").compile(),
      );
    }),
  },
  nested: {
    title: "Two subgraphs side by side, one inside another",
    compile: withSaver((setup) => {
      const leaf = () => oneNode(setup, answer(setup, ANSWER / 2)).compile();
      return oneNode(setup, oneNode(setup, leaf()).compile()).addNode("beside", leaf()).addEdge(START, "beside");
    }),
  },
  "two-lists": {
    title: "A subgraph adds to two lists",
    compile: withSaver((setup) => {
      const channels = () => ({ notes: Annotation() });
      const node = ({ notes = [] }) => ({ ...answer(setup, ANSWER / 2)(), notes: [...notes, setup.say(ANSWER / 2)] });
      return oneNode(setup, oneNode(setup, node, channels()).compile(), channels());
    }),
  },
};
