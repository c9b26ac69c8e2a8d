import type { VNode } from "preact";
import { SessionActions } from "../actions/session-actions.js";
import type { TimelineData } from "../data/timeline.js";
import { hrefOf } from "../lib/address.js";
import { formatCount } from "../lib/numbers.js";
import { printable } from "../lib/printable.js";
import { RelativeTime } from "../ui/relative-time.js";
import { SessionLink } from "../ui/session-link.js";
import { StatusBadge } from "../ui/status-badge.js";

export function SessionHeader({ data: { session, hasSubSessions } }: { data: TimelineData }): VNode {
  const { forkedFrom, parentSession } = session;
  return (
    <div class="session-header">
      <h1 title={session.id}>{printable(session.id)}</h1>
      <StatusBadge status={session.status} />
      <div class="facts">
        {session.agent && <span>{printable(session.agent)}</span>}
        <span>{formatCount(session.checkpointCount, "checkpoint")}</span>
        <span>
          active <RelativeTime time={session.lastActivityAt} />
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
