import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { isCairnError } from "../../client/index.js";
import { isTransient } from "../../client/transport/retry.js";
import { type Account, connect } from "../data/account.js";
import { splitSignInLink } from "../lib/address.js";
import { describeError } from "../lib/describe-error.js";
import { RETRY_MS } from "../lib/use-load.js";
import { forgetAnyToken, forgetToken, storedToken, storeToken } from "./stored-token.js";

export interface SignInState {
  account?: Account;
  checking?: boolean;
  /** Why the last token did not work. Beside an `account`, that was a link's token. */
  problem?: string;
}

interface SignInControls extends SignInState {
  /**
   * Checks the token with the server, and stores it as `remember` says. Omit `remember` for a token that is stored
   * already.
   */
  signIn(token: string, remember?: boolean): void;
  signOut(): void;
  dismissProblem(): void;
}

/** The server does not say which of these it is, so that a token cannot be probed. */
const REFUSED = "That token was not accepted: it has expired, has been revoked, or is not a whole owner's token.";
const REVOKED = "Your token has expired or been revoked. Sign in with another.";
const DEAD_LINK = "That link's token has expired or been revoked, so you are still signed in as before.";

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
  const tokenInUse = useRef<string>(undefined);

  const showSignInForm = useCallback((problem?: string): void => {
    latestAttempt.current++;
    tokenInUse.current = undefined;
    setState({ problem });
  }, []);

  const signIn = useCallback(
    async (token: string, remember?: boolean, problem?: string): Promise<void> => {
      const attempt = ++latestAttempt.current;
      try {
        const identity = await connect(token).me();
        if (attempt !== latestAttempt.current) return;
        if (remember !== undefined) storeToken(token, remember);
        tokenInUse.current = token;
        const cairn = connect(token, () => {
          if (token !== tokenInUse.current) return;
          forgetToken(token);
          showSignInForm(REVOKED);
        });
        setState({ account: { cairn, identity }, problem });
      } catch (error) {
        if (attempt !== latestAttempt.current) return;
        if (isCairnError(error, "UNAUTHORIZED", "FORBIDDEN")) {
          const other = tokenInUse.current ?? storedToken();
          if (remember !== undefined && other !== undefined && other !== token)
            return signIn(other, undefined, DEAD_LINK);
          forgetToken(token);
          showSignInForm(remember === undefined ? REVOKED : REFUSED);
        } else if (isTransient(error)) {
          setState(({ account }) => ({
            account,
            problem: `${describeError(error)} Signing in is tried again by itself.`,
          }));
          setTimeout(() => attempt === latestAttempt.current && signIn(token, remember, problem), RETRY_MS);
        } else setState(({ account }) => ({ account, problem: describeError(error) }));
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
  return { ...state, signIn, signOut, dismissProblem: () => setState({ account: state.account }) };
}
