import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { Cairn, type Identity, type Scope } from "../../client/index.js";

/** The signed-in person: a client that uses their token, and the owner and scopes of that token. */
export interface Account {
  cairn: Cairn;
  identity: Identity;
}

export const AccountContext = createContext<Account | undefined>(undefined);

export function useAccount(): Account {
  const account = useContext(AccountContext);
  if (!account) throw new Error("This view needs a signed-in account");
  return account;
}

export function hasScope({ identity }: Account, scope: Scope): boolean {
  return identity.token.scopes.includes(scope);
}

/** Usage is the whole owner's, so a token that is limited to a session cannot see it. */
export function canSeeUsage(account: Account): boolean {
  return hasScope(account, "manage") && account.identity.token.session === null;
}

/** Makes a client for the server that served this page. `onUnauthorized` is called whenever the server answers 401. */
export function connect(token: string, onUnauthorized?: () => void): Cairn {
  return new Cairn({
    url: location.origin,
    token,
    // The page came from this origin, so whoever runs the server has already chosen between http and https.
    allowHttp: true,
    // A person is waiting for the answer and has a button to try again, so one retry is enough.
    retries: 1,
    fetch: async (url, init) => {
      // Responses are kept out of the browser's cache, where stored content would remain after signing out.
      const response = await fetch(url, { ...init, cache: "no-store" });
      if (response.status === 401) onUnauthorized?.();
      return response;
    },
  });
}
