import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { ANTHROPIC } from "./anthropic.js";
import { GEMINI } from "./gemini.js";
import { OPENAI } from "./openai.js";
import type { ModelRequest, Reply } from "./protocol.js";

/** The reply to every request that no script answers, such as an agent's request for a title or a summary. */
export const UNSCRIPTED = "This is a summary of the work so far.";

export type Step = Reply | ((request: ModelRequest) => Reply | Promise<Reply>);

/** A step that throws still fails the test. It is answered too, or the agent would wait until its time limit. */
async function replyOf(step: Step, request: ModelRequest): Promise<Reply> {
  try {
    return typeof step === "function" ? await step(request) : step;
  } catch (error) {
    expect.soft(error).toBeUndefined();
    return { refusal: `The script failed: ${error}` };
  }
}

/** A scripted model on loopback, which speaks every protocol. It stops when the test ends. */
export async function startModel() {
  const scripts = new Map<string, Step[]>();
  const requests: ModelRequest[] = [];

  /** The next step of the script whose prompt comes last in the request. */
  function nextStep({ messages, tools }: ModelRequest): Step | undefined {
    // An agent offers no tools when it asks for itself, as for a title.
    if (tools.length === 0) return undefined;
    const said = messages.flatMap(({ role, text }) => (role === "user" ? [text] : [])).join("\n");
    const prompts = [...scripts.keys()].filter((prompt) => said.includes(prompt));
    const [last] = prompts.sort((a, b) => said.lastIndexOf(b) - said.lastIndexOf(a));
    return scripts.get(last)?.shift();
  }

  const server = createServer(async (incoming, response) => {
    const [path] = incoming.url.split("?");
    const protocol = [ANTHROPIC, OPENAI, GEMINI].find((one) => one.isModelPath(path));
    if (incoming.method !== "POST" || !protocol) return response.writeHead(404).end();
    // An agent that is killed may break off its request.
    const json = await text(incoming).catch(() => undefined);
    if (json === undefined) return;

    const body = JSON.parse(json);
    const request = { ...protocol.read(body), body: json };
    requests.push(request);
    const step = nextStep(request) ?? { text: UNSCRIPTED };
    const reply = { inputTokens: 100, ...(await replyOf(step, request)) };
    if (reply.refusal) {
      const error = { type: "invalid_request_error", code: "400", message: reply.refusal };
      return response.writeHead(400, { "content-type": "application/json" }).end(JSON.stringify({ error }));
    }
    const answer = protocol.write(reply, randomUUID().replaceAll("-", ""), { path, body });
    if ("json" in answer)
      return response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(answer.json));
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of answer.events)
      response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    /** Every request so far, oldest first. */
    requests,
    /** Sets the replies that follow `prompt`, one for each request. */
    script: (prompt: string, ...steps: Step[]) => void scripts.set(prompt, steps),
    /** The first request in which the agent passed `prompt` on, with its tools. */
    requestFor(prompt: string): ModelRequest {
      const found = requests.find(
        ({ messages, tools }) =>
          tools.length > 0 && messages.some(({ role, text }) => role === "user" && text.includes(prompt)),
      );
      if (!found) throw new Error(`The model never got the prompt "${prompt}"`);
      return found;
    },
  };
}
export type Model = Awaited<ReturnType<typeof startModel>>;
