import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { isCairnError } from "../../client/index.js";
import { type Account, connect } from "../data/account.js";
import { takeToken } from "../lib/address.js";
import { describeError } from "../lib/describe-error.js";
import { forgetAnyToken, forgetToken, storedToken, storeToken } from "./stored-token.js";

export interface SignInState {
  account?: Account;
  checking?: boolean;
  problem?: string;
}

interface SignInControls extends SignInState {
  /** Without `remember`, the token is one that is already stored. */
  signIn(token: string, remember?: boolean): void;
  signOut(): void;
}

/** A tab holds its token in memory, so it has to be told when another signs out. */
const signOuts = new BroadcastChannel("cairn-sign-out");

/** The token of a sign-in link, which this removes from the address bar and from the browser's Back list. */
function linkedToken(): string | undefined {
  const link = takeToken(location.hash);
  if (link) history.replaceState(null, "", link.rest === "#" ? location.pathname : link.rest);
  return link?.token;
}

export function useSignIn(): SignInControls {
  const [state, setState] = useState<SignInState>({ checking: true });
  const latest = useRef(0);

  const leave = useCallback((problem?: string): void => {
    latest.current++;
    setState({ problem });
  }, []);

  const signIn = useCallback(
    async (token: string, remember?: boolean): Promise<void> => {
      const attempt = ++latest.current;
      try {
        const identity = await connect(token).me();
        if (attempt !== latest.current) return;
        if (remember !== undefined) storeToken(token, remember);
        const cairn = connect(token, () => {
          if (attempt !== latest.current) return;
          forgetToken(token);
          leave("Your token has expired or been revoked. Sign in with another.");
        });
        setState({ account: { cairn, identity } });
      } catch (error) {
        if (attempt !== latest.current) return;
        const refused = isCairnError(error, "UNAUTHORIZED", "FORBIDDEN");
        if (refused && remember === undefined) forgetToken(token);
        const problem = "That token was not accepted. Check that it is an owner's token, whole and not expired.";
        setState({ problem: refused ? problem : describeError(error) });
      }
    },
    [leave],
  );

  useEffect(() => {
    const followLink = (): boolean => {
      const token = linkedToken();
      if (token) void signIn(token, true);
      return Boolean(token);
    };
    const stored = storedToken();
    if (!followLink()) {
      if (stored) void signIn(stored);
      else setState({});
    }
    addEventListener("hashchange", followLink);
    return () => removeEventListener("hashchange", followLink);
  }, [signIn]);

  const signOutHere = useCallback((): void => {
    forgetAnyToken();
    leave();
  }, [leave]);
  useEffect(() => {
    signOuts.addEventListener("message", signOutHere);
    return () => signOuts.removeEventListener("message", signOutHere);
  }, [signOutHere]);

  const signOut = (): void => {
    signOutHere();
    signOuts.postMessage(null);
  };
  return { ...state, signIn, signOut };
}
