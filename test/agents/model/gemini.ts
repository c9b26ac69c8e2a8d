import { OUTPUT_TOKENS, type Protocol } from "./protocol.js";

/** Google's Gemini API. */
export const GEMINI: Protocol = {
  isModelPath: (path) => /:(generate|streamGenerate)Content$/.test(path),

  read: ({ contents, tools = [] }) => ({
    tools: tools.flatMap(({ functionDeclarations = [] }) => functionDeclarations.map(({ name }) => name)),
    messages: contents.flatMap(({ role, parts }) =>
      parts.map(({ text = "", functionResponse }) =>
        functionResponse
          ? { role: "tool", text: Object.values(functionResponse.response).join("\n") }
          : { role: role === "model" ? "assistant" : "user", text },
      ),
    ),
  }),

  write({ text, call, inputTokens }, id, { path }) {
    const parts = call ? [call].flat().map(({ name, input }) => ({ functionCall: { name, args: input } })) : [{ text }];
    const response = {
      responseId: id,
      candidates: [{ index: 0, content: { role: "model", parts }, finishReason: "STOP" }],
      usageMetadata: {
        promptTokenCount: inputTokens,
        candidatesTokenCount: OUTPUT_TOKENS,
        totalTokenCount: inputTokens + OUTPUT_TOKENS,
      },
    };
    return path.endsWith(":streamGenerateContent") ? { events: [response] } : { json: response };
  },
};
