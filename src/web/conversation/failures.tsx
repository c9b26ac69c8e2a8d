import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { formatBytes } from "../../formats/text/byte-size.js";
import { hasFailed } from "../../formats/transcripts/entries.js";
import type { Scan } from "../../formats/transcripts/scan.js";
import type { Conversation } from "../data/conversation.js";
import { describeError } from "../lib/describe-error.js";
import { Stepper, stepFrom } from "./stepper.js";
import { useScan } from "./use-scan.js";

/** Up to this many bytes are downloaded to count the failures, before the person is asked. */
const COUNTED_UNASKED_BYTES = 32_000_000;

interface FailuresProps {
  conversation: Conversation;
  current?: string;
  onGo(scan: Scan, index: number): void;
}

/** The count of failures in the whole conversation, and the way from one to the next. */
export function Failures({ conversation, current, onGo }: FailuresProps): VNode {
  const [maxBytes, setMaxBytes] = useState<number | undefined>(COUNTED_UNASKED_BYTES);
  const load = useScan(conversation, { name: "failures", matches: (item) => hasFailed({ item }), maxBytes });
  const scan = load.value;
  if (load.error !== undefined) {
    return (
      <span class="error" role="alert">
        Failures are not counted. {describeError(load.error)}
      </span>
    );
  }
  if (scan === undefined)
    return <span class="muted loading">Counting failures: {Math.floor(100 * load.progress)}%</span>;
  if (scan === null) {
    return (
      <button type="button" class="chip" onClick={() => setMaxBytes(undefined)}>
        Count the failures in all {formatBytes(conversation.transcript.size)}
      </button>
    );
  }
  return (
    <>
      {scan.found.length > 0 && (
        <button
          type="button"
          class="chip bad"
          title="Go to each failure in turn, from the last"
          onClick={() => onGo(scan, stepFrom(scan, current, -1))}
        >
          {scan.found.length.toLocaleString("en")} failed
        </button>
      )}
      {scan.found.length === 0 && maxBytes === undefined && <span class="muted">No failures</span>}
      <Stepper scan={scan} current={current} noun="failure" onStep={(index) => onGo(scan, index)} />
    </>
  );
}
