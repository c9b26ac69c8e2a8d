import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { isCairnError } from "../../client/index.js";
import { type Account, connect } from "../data/account.js";
import { splitSignInLink } from "../lib/address.js";
import { describeError } from "../lib/describe-error.js";
import { forgetAnyToken, forgetToken, storedToken, storeToken } from "./stored-token.js";

export interface SignInState {
  account?: Account;
  checking?: boolean;
  problem?: string;
}

interface SignInControls extends SignInState {
  /**
   * Checks the token with the server, and stores it as `remember` says. Omit `remember` for a token that is stored
   * already.
   */
  signIn(token: string, remember?: boolean): void;
  signOut(): void;
}

/**
 * Tells the other tabs about a sign-out. Each keeps its token in memory, so clearing storage would not sign them out.
 */
const signOutChannel = new BroadcastChannel("cairn-sign-out");

/**
 * Returns the token of a sign-in link, if the page was opened by one. It also removes the token from the address bar
 * and from the entry that the Back button returns to.
 */
function takeTokenFromAddressBar(): string | undefined {
  const link = splitSignInLink(location.hash);
  if (link) history.replaceState(null, "", link.rest === "#" ? location.pathname : link.rest);
  return link?.token;
}

export function useSignIn(): SignInControls {
  const [state, setState] = useState<SignInState>({ checking: true });
  // Every sign-in and sign-out raises this number. A response for an earlier attempt is ignored, so that it cannot undo
  // them.
  const latestAttempt = useRef(0);

  const showSignInForm = useCallback((problem?: string): void => {
    latestAttempt.current++;
    setState({ problem });
  }, []);

  const signIn = useCallback(
    async (token: string, remember?: boolean): Promise<void> => {
      const attempt = ++latestAttempt.current;
      try {
        const identity = await connect(token).me();
        if (attempt !== latestAttempt.current) return;
        if (remember !== undefined) storeToken(token, remember);
        const cairn = connect(token, () => {
          if (attempt !== latestAttempt.current) return;
          forgetToken(token);
          showSignInForm("Your token has expired or been revoked. Sign in with another.");
        });
        setState({ account: { cairn, identity } });
      } catch (error) {
        if (attempt !== latestAttempt.current) return;
        const refused = isCairnError(error, "UNAUTHORIZED", "FORBIDDEN");
        if (refused && remember === undefined) forgetToken(token);
        const problem = "That token was not accepted. Check that it is an owner's token, whole and not expired.";
        setState({ problem: refused ? problem : describeError(error) });
      }
    },
    [showSignInForm],
  );

  useEffect(() => {
    const followLink = (): boolean => {
      const token = takeTokenFromAddressBar();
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

  const signOutThisTab = useCallback((): void => {
    forgetAnyToken();
    showSignInForm();
  }, [showSignInForm]);
  useEffect(() => {
    signOutChannel.addEventListener("message", signOutThisTab);
    return () => signOutChannel.removeEventListener("message", signOutThisTab);
  }, [signOutThisTab]);

  const signOut = (): void => {
    signOutThisTab();
    signOutChannel.postMessage(null);
  };
  return { ...state, signIn, signOut };
}
