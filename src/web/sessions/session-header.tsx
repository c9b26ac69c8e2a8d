import type { VNode } from "preact";
import { SessionActions } from "../actions/session-actions.js";
import type { TimelineData } from "../data/timeline.js";
import { hrefOf } from "../lib/address.js";
import { count } from "../lib/numbers.js";
import { legible } from "../lib/printable.js";
import { When } from "../ui/relative-time.js";
import { SessionLink } from "../ui/session-link.js";
import { Status } from "../ui/status-badge.js";

export function SessionHead({ data: { session, hasSubSessions } }: { data: TimelineData }): VNode {
  const { forkedFrom, parentSession } = session;
  return (
    <div class="session-head">
      <h1 title={session.id}>{legible(session.id)}</h1>
      <Status status={session.status} />
      <div class="facts">
        {session.agent && <span>{legible(session.agent)}</span>}
        <span>{count(session.checkpointCount, "checkpoint")}</span>
        <span>
          active <When time={session.lastActivityAt} />
        </span>
        {forkedFrom && (
          <span>
            fork of <SessionLink session={forkedFrom.session} at={forkedFrom.checkpoint} />
          </span>
        )}
        {parentSession && (
          <span>
            in <SessionLink session={parentSession} />
          </span>
        )}
        {hasSubSessions && (
          <span>
            <a href={hrefOf({ view: "sessions", parent: session.id })}>sub-sessions</a>
          </span>
        )}
      </div>
      <SessionActions session={session} />
    </div>
  );
}
