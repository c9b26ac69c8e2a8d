import type { VNode } from "preact";
import type { SessionStatus } from "../../client/index.js";

export function StatusBadge({ status }: { status: SessionStatus }): VNode {
  return <span class={`status ${status}`}>{status}</span>;
}
