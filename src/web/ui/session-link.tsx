import type { VNode } from "preact";
import { useAccount } from "../data/account.js";
import { hrefOf } from "../lib/address.js";
import { printable } from "../lib/printable.js";
import { useLoad } from "../lib/use-load.js";

/** A session's name. It is a link unless the token is limited to other sessions, which only the server can tell. */
export function SessionLink({ session, at }: { session: string; at?: string }): VNode {
  const { cairn, identity } = useAccount();
  const isLimited = identity.token.session !== null;
  const reached = useLoad(session, async (signal) => isLimited && cairn.sessions.get(session, { signal }));
  if (isLimited && !reached.value) return <>{printable(session)}</>;
  return <a href={hrefOf({ view: "session", session, at })}>{printable(session)}</a>;
}
