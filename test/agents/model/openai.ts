import { OUTPUT_TOKENS, type Protocol, type ToolCall, textOf } from "./protocol.js";

/** OpenAI's Responses API. */
export const OPENAI: Protocol = {
  isModelPath: (path) => path.endsWith("/responses"),

  read: ({ input, tools = [] }) => ({
    tools: tools.flatMap((tool) => tool.tools ?? [tool]).map(({ name, type }) => name ?? type),
    messages: (typeof input === "string" ? [{ role: "user", content: input }] : input).flatMap((item) => {
      if (item.type?.endsWith("_output")) return [{ role: "tool", text: textOf(item.output) }];
      return item.role === "user" || item.role === "assistant" ? [{ role: item.role, text: textOf(item.content) }] : [];
    }),
  }),

  write({ text, call, inputTokens }, id, { body }) {
    const message = { type: "message", id: `msg_${id}`, role: "assistant" };
    const items = call
      ? [call].flat().map((one, at) => callItem(one, `${id}${at}`))
      : [{ ...message, content: [{ type: "output_text", text, annotations: [] }] }];
    const output = items.map((item) => ({ ...item, status: "completed" }));
    const usage = {
      input_tokens: inputTokens,
      output_tokens: OUTPUT_TOKENS,
      total_tokens: inputTokens + OUTPUT_TOKENS,
    };
    const response = {
      id: `resp_${id}`,
      object: "response",
      model: body.model,
      status: "completed",
      output,
      usage,
    };
    if (!body.stream) return { json: response };
    return {
      events: [
        { type: "response.created", response: { id: response.id } },
        ...output.map((item, output_index) => ({ type: "response.output_item.done", output_index, item })),
        { type: "response.completed", response },
      ],
    };
  },
};

function callItem({ name, namespace, input }: ToolCall, id: string) {
  const call = { id: `fc_${id}`, call_id: `call_${id}`, name, namespace };
  return typeof input === "string"
    ? { type: "custom_tool_call", ...call, input }
    : { type: "function_call", ...call, arguments: JSON.stringify(input) };
}
