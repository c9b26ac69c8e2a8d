import type { VNode } from "preact";
import { hrefOf } from "../lib/address.js";
import { printable } from "../lib/printable.js";

export function SessionLink({ session, at }: { session: string; at?: string }): VNode {
  return <a href={hrefOf({ view: "session", session, at })}>{printable(session)}</a>;
}
