import type { VNode } from "preact";
import type { Expiring } from "../../client/index.js";
import { useAccount } from "../data/account.js";
import { type PagedList, readAtLeast, usePages } from "../data/pages.js";
import { formatTime } from "../lib/times.js";
import { useLoad } from "../lib/use-load.js";
import { Loaded } from "../ui/load-states.js";
import { MorePages } from "../ui/more-pages.js";
import { RelativeTime } from "../ui/relative-time.js";
import { SessionLink } from "../ui/session-link.js";
import { StatusBadge } from "../ui/status-badge.js";

const SESSIONS_AT_ONCE = 500;

function adviceFor({ cause, ceilingAt }: Expiring): string {
  if (cause === "ceiling") return "Export it. The operator's ceiling ends it, and a pin does not help.";
  const pin = ceilingAt === null ? "Pin it" : `Export it, or pin it to keep it until ${formatTime(ceilingAt)}`;
  const other = {
    window: ", or give the session a longer window",
    maxCount: ", or raise the session's maxCount",
    ttl: "",
  };
  return `${pin}${ceilingAt === null ? other[cause] : ""}.`;
}

function ExpiringTable(props: PagedList<Expiring>): VNode {
  const pages = usePages(props, ({ session }) => session);
  if (pages.items.length === 0) return <p class="muted">Nothing expires in the next seven days.</p>;
  return (
    <>
      <p class="muted">
        Each of these sessions loses a checkpoint in the next seven days. The link opens the first that it loses.
      </p>
      <table class="table rows">
        <thead>
          <tr>
            <th scope="col">Session</th>
            <th scope="col">Expires</th>
            <th scope="col">To keep it</th>
          </tr>
        </thead>
        <tbody>
          {pages.items
            .toSorted((a, b) => a.at.localeCompare(b.at))
            .map((item) => (
              <tr key={item.session}>
                <th scope="row">
                  <SessionLink session={item.session} at={item.checkpoint} />{" "}
                  <span class="muted">#{item.sequence}</span>{" "}
                  {item.status === "waiting" && <StatusBadge status={item.status} />}
                </th>
                <td>
                  <RelativeTime time={item.at} />
                </td>
                <td class="muted">{adviceFor(item)}</td>
              </tr>
            ))}
        </tbody>
      </table>
      <MorePages pages={pages} />
    </>
  );
}

export function ExpiringSoon(): VNode {
  const { cairn } = useAccount();
  const load = useLoad("", async (signal) => {
    const list = cairn.expiring({ limit: 100 }, { signal });
    return { list, step: SESSIONS_AT_ONCE, first: await readAtLeast(list, SESSIONS_AT_ONCE) };
  });
  return (
    <>
      <h2>Expiring soon</h2>
      <Loaded load={load} what="what expires soon">
        {(start) => <ExpiringTable {...start} />}
      </Loaded>
    </>
  );
}
