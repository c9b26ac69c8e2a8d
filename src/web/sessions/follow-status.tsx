import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Session } from "../../client/index.js";
import { hrefOf, type SessionAddress } from "../lib/address.js";

/** Says whether the page moves on with the head. It says nothing of a session that is not under way. */
export function FollowStatus({ session, address }: { session: Session; address: SessionAddress }): VNode {
  const [firstHead] = useState(session.head);
  const isUnderWay = session.head !== null && (session.status === "running" || session.head !== firstHead);
  return (
    <p class="following wide-only" role="status">
      {isUnderWay && address.at === undefined && <span class="muted">Following the head</span>}
      {isUnderWay && address.at !== undefined && (
        <>
          <span class="badge warn">Not following</span>{" "}
          <a href={hrefOf({ view: "session", session: session.id, tab: address.tab })}>Follow the head</a>
        </>
      )}
    </p>
  );
}
