import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { Cairn, type Identity, type Scope } from "../../client/index.js";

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

/** Why the token cannot do something, or undefined if it can. */
export function refusal({ identity }: Account, scope: Scope): string | undefined {
  return identity.token.scopes.includes(scope) ? undefined : `This needs a token with the ${scope} scope.`;
}

/** A person is waiting, and has a button to try again: one retry is enough. */
export function connect(token: string, onRefused?: () => void): Cairn {
  return new Cairn({
    url: location.origin,
    token,
    retries: 1,
    fetch: async (url, init) => {
      // Stored content must not outlive signing out in the browser's cache.
      const response = await fetch(url, { ...init, cache: "no-store" });
      if (response.status === 401) onRefused?.();
      return response;
    },
  });
}
