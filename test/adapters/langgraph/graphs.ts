import { AIMessage, HumanMessage } from "@langchain/core/messages";
import {
  Annotation,
  DeltaChannel,
  MessagesAnnotation,
  messagesDeltaReducer,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { emptyCheckpoint } from "@langchain/langgraph-checkpoint";

export const META = { source: "loop", step: 0, parents: {} };

export const thread = (thread_id = "t", more = {}) => ({ configurable: { thread_id, ...more } });

export const Log = Annotation.Root({ log: Annotation({ reducer: (a, b) => a.concat(b), default: () => [] }) });

/** A graph that answers each message. With `delta` or a `snapshotFrequency`, its messages are a `DeltaChannel`. */
export function chat(
  checkpointer,
  { snapshotFrequency, delta = !!snapshotFrequency, reply = (text) => `re ${text}` } = {},
) {
  const state = delta
    ? Annotation.Root({ messages: () => new DeltaChannel(messagesDeltaReducer, { snapshotFrequency }) })
    : MessagesAnnotation;
  return new StateGraph(state)
    .addNode("model", async ({ messages }) => ({ messages: [new AIMessage(await reply(messages.at(-1).content))] }))
    .addEdge(START, "model")
    .compile({ checkpointer });
}

export function say(graph, text, config = thread()) {
  return graph.invoke({ messages: [new HumanMessage(text)] }, config);
}

export async function texts(graph, config = thread()) {
  return textsOf(await graph.getState(config));
}

export function textsOf(state) {
  return (state.values.messages ?? []).map((message) => message.content);
}

/** What `chat` holds after these messages. */
export function conversation(...said) {
  return said.flatMap((text) => [text, `re ${text}`]);
}

/** Calls `put` as a graph would, with every value new. */
export function put(saver, config, channel_values = {}, { metadata = META, ...fields } = {}) {
  const versions = Object.fromEntries(
    Object.keys(channel_values).map((name) => [name, saver.getNextVersion(undefined)]),
  );
  const checkpoint = { ...emptyCheckpoint(), channel_values, channel_versions: versions, ...fields };
  return saver.put(config, checkpoint, metadata, checkpoint.channel_versions);
}
