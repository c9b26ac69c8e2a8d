import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { givenFields } from "../../client/base/options.js";
import { type Cairn, isCairnError, LIMITS, type Session, type SessionListParams } from "../../client/index.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { oneLine } from "../../formats/text/one-line.js";
import { shellWord } from "../../formats/text/shell.js";
import { SESSION_STATUSES } from "../../protocol/statuses.js";
import { hasScope, useAccount } from "../data/account.js";
import { type PagedList, readAtLeast, usePages } from "../data/pages.js";
import { hrefOf, type SessionsAddress } from "../lib/address.js";
import { replaceAddress, useTitle } from "../lib/navigation.js";
import { printable } from "../lib/printable.js";
import { useLoad } from "../lib/use-load.js";
import { CopyLine } from "../ui/copy-line.js";
import { Icon } from "../ui/icon.js";
import { EmptyState, Loaded } from "../ui/load-states.js";
import { MorePages } from "../ui/more-pages.js";
import { RelativeTime } from "../ui/relative-time.js";
import { StatusBadge } from "../ui/status-badge.js";

const SESSIONS_PER_PAGE = 50;

/** How far a person had come in the list. It is kept in the browser's history, so that Back returns there. */
interface Place {
  count: number;
  scrollTop: number;
}

type SessionList = PagedList<Session> & { isByActivity: boolean };

/** Lists the recently active sessions first, unless the server has too many to sort. */
async function loadSessions(
  cairn: Cairn,
  query: SessionListParams,
  count: number,
  signal: AbortSignal,
): Promise<SessionList> {
  const load = async (sort: "activity" | "creation"): Promise<SessionList> => {
    const list = cairn.sessions.list({ ...query, sort, limit: Math.min(count, LIMITS.pageItems) }, { signal });
    return { list, step: SESSIONS_PER_PAGE, first: await readAtLeast(list, count), isByActivity: sort === "activity" };
  };
  return load("activity").catch((error: unknown) => {
    if (isCairnError(error, "TOO_LARGE")) return load("creation");
    throw error;
  });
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
        {Object.entries(session.labels).map(([name, value]) => (
          <span key={name} class="origin">
            {printable(oneLine(`${name}: ${value}`, 60))}
          </span>
        ))}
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

function SessionTable({ isByActivity, ...start }: SessionList): VNode {
  const pages = usePages(start, ({ id }) => id);
  return (
    <>
      {!isByActivity && <p class="cut">There are too many sessions to sort by activity, so the newest come first.</p>}
      <table class="table rows sessions">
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
          {pages.items.map((session) => (
            <SessionRow key={session.id} session={session} />
          ))}
        </tbody>
      </table>
      <MorePages pages={pages} />
    </>
  );
}

function NoSessions({ filtered }: { filtered: boolean }): VNode {
  const account = useAccount();
  if (filtered) {
    return (
      <EmptyState title="No session matches">
        <p>
          Search looks at session ids and agent names. <a href="#sessions">Show all sessions</a>
        </p>
      </EmptyState>
    );
  }
  const { session } = account.identity.token;
  const save = `curl -H "Authorization: Bearer $CAIRN_TOKEN" --form-string ${shellWord(`session=${session ?? "first-run"}`)} -F history=@transcript.jsonl ${location.origin}/v1/checkpoints`;
  return (
    <EmptyState title="No sessions yet">
      {hasScope(account, "write") ? (
        <>
          <p>A session starts with its first checkpoint. Save one with the SDK, the CLI or this line, then reload.</p>
          <CopyLine text={save} what="command" />
        </>
      ) : (
        <p>A session appears here once an agent has saved its first checkpoint.</p>
      )}
    </EmptyState>
  );
}

export function SessionsPage({ address }: { address: SessionsAddress }): VNode {
  const { cairn } = useAccount();
  const search = address.search?.trim() || undefined;
  const status = SESSION_STATUSES.find((known) => known === address.status);
  const load = useLoad(
    JSON.stringify([search, status, address.parent]),
    (signal) => {
      const count = (history.state as Place | null)?.count || SESSIONS_PER_PAGE;
      return loadSessions(cairn, givenFields({ search, status, parentSession: address.parent }), count, signal);
    },
    search ? 150 : 0,
  );
  useTitle("Sessions");
  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    if (load.value) main.current?.scrollTo(0, (history.state as Place | null)?.scrollTop ?? 0);
  }, [load.value]);
  const notePlace = (): void => {
    const place = { count: main.current?.querySelectorAll("tbody tr").length, scrollTop: main.current?.scrollTop };
    if (load.value) history.replaceState(place, "");
  };
  return (
    <main class="page" ref={main} onClickCapture={notePlace} onScrollEnd={notePlace}>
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
          {[undefined, ...SESSION_STATUSES].map((choice) => (
            <a key={choice} href={hrefOf({ ...address, status: choice })} aria-current={choice === status}>
              {choice ?? "all"}
            </a>
          ))}
        </nav>
      </div>
      <Loaded load={load} what="sessions">
        {(sessions) =>
          sessions.first.items.length > 0 ? (
            <SessionTable {...sessions} />
          ) : (
            <NoSessions filtered={Boolean(search ?? status ?? address.parent)} />
          )
        }
      </Loaded>
    </main>
  );
}
