import { asObject, asString } from "../../../formats/text/json-values.js";
import { commonFields, type Happening, type HookEvent, type ToolCall } from "../core/event.js";

/** Reads what the plugin tells a hook. It names its events as the core does, and passes opencode's own values on. */
export function readEvent(input: Record<string, unknown>): HookEvent | undefined {
  const fields = commonFields(input);
  const happening = happeningOf(input);
  return happening && { ...fields, project: fields.cwd, ...happening };
}

function happeningOf({
  hook_event_name: kind,
  session_id,
  call,
  error,
}: Record<string, unknown>): Happening | undefined {
  switch (kind) {
    case "start":
    case "prompt":
    case "before-compaction":
    case "turn-end":
    case "exit":
      return { kind };
    case "before-tool":
    case "after-tool":
      return { kind, tool: { ...toolCallOf(asObject(call)), inSubagent: asObject(call).sessionID !== session_id } };
    case "failure": {
      const { name, data } = asObject(error);
      const failureKind = /^\w{1,64}$/.exec(asString(name) ?? "")?.[0] ?? "unknown";
      return { kind, failure: { kind: failureKind, message: asString(asObject(data).message) ?? failureKind } };
    }
    default:
      return undefined;
  }
}

function toolCallOf({ tool, callID, state }: Record<string, unknown>): ToolCall {
  const { status, input, output, metadata } = asObject(state);
  return {
    id: asString(callID),
    command: tool === "bash" ? asString(asObject(input).command) : undefined,
    startsSubagent: tool === "task",
    succeeded: status === "completed" && asObject(metadata).exit === 0,
    output: [asString(output) ?? ""],
  };
}
