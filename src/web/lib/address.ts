export const TABS = ["conversation", "state", "files", "details"] as const;
export type Tab = (typeof TABS)[number];

/** Which tab of a checkpoint is open, and which part or file is chosen in it, and what its conversation is searched for. */
export interface TabSelection {
  tab?: Tab;
  part?: string;
  file?: string;
  find?: string;
}

export interface SessionsAddress {
  view: "sessions";
  search?: string;
  status?: string;
  /** If set, the list shows only the sub-sessions of this session. */
  parent?: string;
}

export interface SessionAddress extends TabSelection {
  view: "session";
  session: string;
  /** The id of the open checkpoint. The default is the session's head. */
  at?: string;
  /** If set, the page compares the open checkpoint with the one that has this id. */
  from?: string;
}

export interface ShareAddress extends TabSelection {
  view: "share";
  share: string;
}

/**
 * What the page is showing. It is kept in the URL's fragment, after `#`. A browser never sends the fragment to the
 * server, so no session's name or share's secret can end up in a request log.
 */
export type Address = SessionsAddress | SessionAddress | ShareAddress | { view: "usage" };

export function parseAddress(fragment: string): Address {
  const fields = new URLSearchParams(fragment.replace(/^#/, ""));
  const get = (name: string): string | undefined => fields.get(name) || undefined;
  const selection: TabSelection = {
    tab: TABS.find((tab) => tab === get("tab")),
    part: get("part"),
    file: get("file"),
    find: get("find"),
  };
  const [share, session] = [get("share"), get("session")];
  if (share) return { view: "share", share, ...selection };
  if (session) return { view: "session", session, at: get("at"), from: get("from"), ...selection };
  if (fields.has("usage")) return { view: "usage" };
  return { view: "sessions", search: get("search"), status: get("status"), parent: get("parent") };
}

export function hrefOf({ view, ...fields }: Address): string {
  if (view === "usage") return "#usage";
  const given = Object.entries(fields).filter((field): field is [string, string] => Boolean(field[1]));
  return `#${new URLSearchParams(given)}`;
}

/** Splits a sign-in link's fragment into its token and the rest. Returns undefined if the fragment has no token. */
export function splitSignInLink(fragment: string): { token: string; rest: string } | undefined {
  const fields = new URLSearchParams(fragment.replace(/^#/, ""));
  const token = fields.get("token");
  fields.delete("token");
  return token === null ? undefined : { token: token.trim(), rest: `#${fields}` };
}
