// Makes an OpenTelemetry span of each request that the SDK sends. The adapters take the same option.
//
//   CAIRN_TOKEN=... node examples/opentelemetry.mjs
import { SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { BasicTracerProvider, ConsoleSpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { Cairn } from "cairn-checkpoints";

// Your program has a provider of its own. This one prints the spans.
const provider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(new ConsoleSpanExporter())] });
trace.setGlobalTracerProvider(provider);
const tracer = trace.getTracer("cairn");

function onRequest({
  method,
  route,
  attempt,
  status,
  requestId,
  sentBytes,
  receivedBytes,
  startedAt,
  durationMs,
  error,
}) {
  const span = tracer.startSpan(`${method} ${route}`, {
    kind: SpanKind.CLIENT,
    startTime: startedAt,
    attributes: {
      "http.request.method": method,
      "url.template": route,
      "http.request.resend_count": attempt - 1,
      "http.request.body.size": sentBytes,
      "http.response.status_code": status || undefined,
      "http.response.body.size": receivedBytes,
      "cairn.request_id": requestId,
      "error.type": error?.code,
    },
  });
  // A 404 is how a new session's first load ends.
  if (error && status !== 404) span.setStatus({ code: SpanStatusCode.ERROR, message: error.message });
  span.end(startedAt + durationMs);
}

const session = new Cairn({ onRequest }).session("opentelemetry-example");
await session.load();
await session.save({ state: { step: 1 } });
await session.clear();
await provider.shutdown();
