import type { VNode } from "preact";
import { SessionActions } from "../actions/session-actions.js";
import { isAllLoaded, type TimelineData } from "../data/timeline.js";
import { hrefOf, type SessionAddress } from "../lib/address.js";
import { formatCount } from "../lib/numbers.js";
import { printable } from "../lib/printable.js";
import { RelativeTime } from "../ui/relative-time.js";
import { SessionLink } from "../ui/session-link.js";
import { StatusBadge } from "../ui/status-badge.js";
import { FollowStatus } from "./follow-status.js";

export function SessionHeader({ data, address }: { data: TimelineData; address: SessionAddress }): VNode {
  const { session, checkpoints, hasSubSessions } = data;
  // The session's own count includes checkpoints that have expired and are not yet swept.
  const count = isAllLoaded(data) ? checkpoints.length : session.checkpointCount;
  const { forkedFrom, parentSession } = session;
  return (
    <div class="session-header">
      <h1 title={session.id}>{printable(session.id)}</h1>
      <StatusBadge status={session.status} />
      <div class="facts">
        {session.agent && <span>{printable(session.agent)}</span>}
        <span>{formatCount(count, "checkpoint")}</span>
        <span>
          active <RelativeTime time={session.lastActivityAt} />
        </span>
        {Object.entries(session.labels).map(([name, value]) => (
          <span key={name}>{printable(`${name}: ${value}`)}</span>
        ))}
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
      <FollowStatus session={session} address={address} />
      <SessionActions session={session} />
    </div>
  );
}
