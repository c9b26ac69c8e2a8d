export const TABS = ["conversation", "state", "files", "details"] as const;
export type Tab = (typeof TABS)[number];

/** What is open inside a checkpoint. */
export interface Place {
  tab?: Tab;
  part?: string;
  file?: string;
}

export interface SessionsAddress {
  view: "sessions";
  search?: string;
  status?: string;
  /** Only the sub-sessions of this one. */
  parent?: string;
}

export interface SessionAddress extends Place {
  view: "session";
  session: string;
  /** The open checkpoint. The default is the head. */
  at?: string;
  /** The checkpoint that it is compared with. */
  from?: string;
}

export interface ShareAddress extends Place {
  view: "share";
  share: string;
}

/** Every address lives in the fragment, which a browser never sends: no name or secret can reach a log. */
export type Address = SessionsAddress | SessionAddress | ShareAddress | { view: "usage" };

export function parseAddress(fragment: string): Address {
  const fields = new URLSearchParams(fragment.replace(/^#/, ""));
  const get = (name: string): string | undefined => fields.get(name) || undefined;
  const place: Place = { tab: TABS.find((tab) => tab === get("tab")), part: get("part"), file: get("file") };
  const [share, session] = [get("share"), get("session")];
  if (share) return { view: "share", share, ...place };
  if (session) return { view: "session", session, at: get("at"), from: get("from"), ...place };
  if (fields.has("usage")) return { view: "usage" };
  return { view: "sessions", search: get("search"), status: get("status"), parent: get("parent") };
}

export function hrefOf({ view, ...fields }: Address): string {
  if (view === "usage") return "#usage";
  const given = Object.entries(fields).filter((field): field is [string, string] => Boolean(field[1]));
  return `#${new URLSearchParams(given)}`;
}

/** Separates a sign-in link's token from the address that it leads to. */
export function takeToken(fragment: string): { token: string; rest: string } | undefined {
  const fields = new URLSearchParams(fragment.replace(/^#/, ""));
  const token = fields.get("token");
  fields.delete("token");
  return token === null ? undefined : { token: token.trim(), rest: `#${fields}` };
}
