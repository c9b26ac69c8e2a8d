import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { givenFields } from "../../client/base/options.js";
import type { List, Page, Session, SessionStatus } from "../../client/index.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { useAccount } from "../data/account.js";
import { hrefOf, type SessionsAddress } from "../lib/address.js";
import { replaceAddress, useTitle } from "../lib/navigation.js";
import { printable } from "../lib/printable.js";
import { useLoad } from "../lib/use-load.js";
import { useTask } from "../lib/use-task.js";
import { CopyLine } from "../ui/copy-line.js";
import { Icon } from "../ui/icon.js";
import { EmptyState, InlineError, Loaded } from "../ui/load-states.js";
import { RelativeTime } from "../ui/relative-time.js";
import { StatusBadge } from "../ui/status-badge.js";

const STATUSES: SessionStatus[] = ["running", "completed", "failed"];
const SESSIONS_PER_PAGE = 50;

/**
 * Reads pages until it has `SESSIONS_PER_PAGE` sessions or the list ends. The server scans a limited number of rows for
 * each request of a search, so a page may be short or empty although more sessions match.
 */
async function readFullPage(list: List<Session>, cursor?: string): Promise<Page<Session>> {
  const page = await list.page(cursor);
  while (page.items.length < SESSIONS_PER_PAGE && page.nextCursor !== null) {
    const next = await list.page(page.nextCursor);
    page.items.push(...next.items);
    page.nextCursor = next.nextCursor;
  }
  return page;
}

function SessionRow({ session }: { session: Session }): VNode {
  const origin = session.forkedFrom
    ? `fork of ${session.forkedFrom.session}`
    : session.parentSession && `in ${session.parentSession}`;
  return (
    <tr>
      <th scope="row">
        <a href={hrefOf({ view: "session", session: session.id })}>{printable(session.id)}</a>
        {origin && <span class="origin">{printable(origin)}</span>}
      </th>
      <td class="muted">{printable(session.agent ?? "")}</td>
      <td>
        <StatusBadge status={session.status} />
      </td>
      <td>
        <RelativeTime time={session.lastActivityAt} />
      </td>
      <td class="number wide-only">{session.checkpointCount.toLocaleString("en")}</td>
      <td class="number">{formatBytes(session.size)}</td>
      <td class="number muted" data-label="expires">
        {session.expiresAt ? <RelativeTime time={session.expiresAt} /> : session.head ? "never" : "–"}
      </td>
    </tr>
  );
}

function SessionTable({ list, first }: { list: List<Session>; first: Page<Session> }): VNode {
  const [{ items, nextCursor }, setPage] = useState(first);
  const more = useTask();
  const showMore = async (cursor: string): Promise<void> => {
    const next = await readFullPage(list, cursor);
    const notYetShown = next.items.filter((session) => !items.some((shown) => shown.id === session.id));
    setPage({ ...next, items: [...items, ...notYetShown] });
  };
  return (
    <>
      <table class="table sessions">
        <thead>
          <tr>
            <th scope="col">Session</th>
            <th scope="col">Agent</th>
            <th scope="col">Status</th>
            <th scope="col">Last activity</th>
            <th scope="col" class="number">
              Checkpoints
            </th>
            <th scope="col" class="number">
              Size
            </th>
            <th scope="col" class="number">
              Expires
            </th>
          </tr>
        </thead>
        <tbody>
          {items.map((session) => (
            <SessionRow key={session.id} session={session} />
          ))}
        </tbody>
      </table>
      <InlineError error={more.error} />
      {nextCursor !== null && (
        <button
          type="button"
          class="centred"
          aria-busy={more.busy}
          onClick={() => more.run(() => showMore(nextCursor))}
        >
          Show more sessions
        </button>
      )}
    </>
  );
}

function NoSessions({ filtered }: { filtered: boolean }): VNode {
  if (filtered) {
    return (
      <EmptyState title="No session matches">
        <p>
          Search looks at session ids and agent names. <a href="#sessions">Show all sessions</a>
        </p>
      </EmptyState>
    );
  }
  const save = `curl -H "Authorization: Bearer $CAIRN_TOKEN" -F session=first-run -F history=@transcript.jsonl ${location.origin}/v1/checkpoints`;
  return (
    <EmptyState title="No sessions yet">
      <p>A session starts with its first checkpoint. Save one with the SDK, the CLI or this line, then reload.</p>
      <CopyLine text={save} what="command" />
    </EmptyState>
  );
}

export function SessionsPage({ address }: { address: SessionsAddress }): VNode {
  const { cairn } = useAccount();
  const search = address.search?.trim() || undefined;
  const status = STATUSES.find((known) => known === address.status);
  const load = useLoad(
    JSON.stringify([search, status, address.parent]),
    async (signal) => {
      const list = cairn.sessions.list(
        givenFields({ search, status, parentSession: address.parent, limit: SESSIONS_PER_PAGE }),
        { signal },
      );
      return { list, first: await readFullPage(list) };
    },
    search ? 150 : 0,
  );
  useTitle("Sessions");
  return (
    <main class="page">
      <div class="page-header">
        <h1>{address.parent ? `Sessions in ${printable(address.parent)}` : "Sessions"}</h1>
        <label class="search">
          <Icon name="search" />
          <input
            type="search"
            aria-label="Search sessions"
            placeholder="Search by id or agent"
            maxLength={512}
            value={address.search ?? ""}
            onInput={(event) => replaceAddress({ ...address, search: event.currentTarget.value })}
          />
        </label>
        <nav class="segments" aria-label="Status">
          {[undefined, ...STATUSES].map((choice) => (
            <a key={choice} href={hrefOf({ ...address, status: choice })} aria-current={choice === status}>
              {choice ?? "all"}
            </a>
          ))}
        </nav>
      </div>
      <Loaded load={load} what="sessions">
        {({ list, first }) =>
          first.items.length > 0 ? (
            <SessionTable list={list} first={first} />
          ) : (
            <NoSessions filtered={Boolean(search ?? status ?? address.parent)} />
          )
        }
      </Loaded>
    </main>
  );
}
