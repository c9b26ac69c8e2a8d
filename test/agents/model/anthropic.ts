import { OUTPUT_TOKENS, type Protocol, textOf } from "./protocol.js";

/** Anthropic's Messages API. */
export const ANTHROPIC: Protocol = {
  isModelPath: (path) => path.endsWith("/messages"),

  read: ({ messages, tools = [] }) => ({
    tools: tools.map(({ name }) => name),
    messages: messages.flatMap(({ role, content }) =>
      (typeof content === "string" ? [{ text: content }] : content).map((block) =>
        block.type === "tool_result" ? { role: "tool", text: textOf(block.content) } : { role, text: block.text ?? "" },
      ),
    ),
  }),

  write({ text, call, inputTokens }, id, { body }) {
    const usage = { input_tokens: inputTokens, output_tokens: OUTPUT_TOKENS };
    const message = { id: `msg_${id}`, type: "message", role: "assistant", model: body.model, usage };
    const stop = { stop_reason: call ? "tool_use" : "end_turn", stop_sequence: null };
    const content = call
      ? [call].flat().map(({ name, input }, at) => ({ type: "tool_use", id: `toolu_${id}${at}`, name, input }))
      : [{ type: "text", text }];
    if (!body.stream) return { json: { ...message, ...stop, content } };
    return {
      events: [
        { type: "message_start", message: { ...message, content: [], stop_reason: null } },
        ...content.flatMap(blockEvents),
        { type: "message_delta", delta: stop, usage },
        { type: "message_stop" },
      ],
    };
  },
};

function blockEvents(block, index: number) {
  const [empty, delta] = block.input
    ? [{ input: {} }, { type: "input_json_delta", partial_json: JSON.stringify(block.input) }]
    : [{ text: "" }, { type: "text_delta", text: block.text }];
  return [
    { type: "content_block_start", index, content_block: { ...block, ...empty } },
    { type: "content_block_delta", index, delta },
    { type: "content_block_stop", index },
  ];
}
