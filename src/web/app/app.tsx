import type { ComponentChildren, VNode } from "preact";
import { SharePage } from "../checkpoint/share-page.js";
import { AccountContext, canSeeUsage, hasScope, useAccount } from "../data/account.js";
import type { Address, ShareAddress } from "../lib/address.js";
import { useAddress } from "../lib/navigation.js";
import { SessionPage } from "../sessions/session-page.js";
import { SessionsPage } from "../sessions/sessions-page.js";
import { Logo } from "../ui/icon.js";
import { EmptyState, ErrorBoundary, Loading } from "../ui/load-states.js";
import { Toasts } from "../ui/toast.js";
import { UsagePage } from "../usage/usage-page.js";
import { SignIn } from "./sign-in.js";
import { useSignIn } from "./use-sign-in.js";

function PageLayout({ topBar, children }: { topBar: ComponentChildren; children: ComponentChildren }): VNode {
  return (
    <>
      <header class="bar">
        <a class="brand" href="#sessions">
          <Logo />
          Cairn
        </a>
        {topBar}
      </header>
      {children}
      <Toasts />
    </>
  );
}

function Page({ address }: { address: Exclude<Address, ShareAddress> }): VNode {
  const account = useAccount();
  const isUsage = address.view === "usage";
  if (isUsage ? !canSeeUsage(account) : !hasScope(account, "read")) {
    return (
      <main>
        <h1 class="visually-hidden">Cairn</h1>
        <EmptyState title={`This token cannot see ${isUsage ? "usage" : "sessions"}`}>
          <p>
            That takes a token with {isUsage ? "the manage scope and no limit to a session" : "the read scope"}. Sign
            out, and sign in with one.
          </p>
        </EmptyState>
      </main>
    );
  }
  if (isUsage) return <UsagePage />;
  return address.view === "session" ? <SessionPage address={address} /> : <SessionsPage address={address} />;
}

export function App(): VNode {
  const { account, checking, problem, signIn, signOut, dismissProblem } = useSignIn();
  const address = useAddress();
  if (address.view === "share") {
    return (
      <PageLayout topBar={<span class="muted">Shared checkpoint, read only</span>}>
        <SharePage key={address.share} address={address} />
      </PageLayout>
    );
  }
  if (!account) return checking ? <Loading what="Signing in" /> : <SignIn problem={problem} onSubmit={signIn} />;

  const { owner, token } = account.identity;
  const topBar = (
    <>
      <nav aria-label="Main">
        <a href="#sessions" aria-current={address.view === "usage" ? undefined : "page"}>
          Sessions
        </a>
        {canSeeUsage(account) && (
          <a href="#usage" aria-current={address.view === "usage" ? "page" : undefined}>
            Usage
          </a>
        )}
      </nav>
      {!hasScope(account, "write") && <span class="badge">read only</span>}
      {token.session !== null && <span class="badge wide-only">one session</span>}
      <span class="owner">{owner.name}</span>
      <button type="button" class="quiet" onClick={signOut}>
        Sign out
      </button>
    </>
  );
  return (
    <AccountContext.Provider value={account}>
      <PageLayout topBar={topBar}>
        {problem && (
          <p class="banner" role="alert">
            {problem}{" "}
            <button type="button" class="link" onClick={dismissProblem}>
              Dismiss
            </button>
          </p>
        )}
        <ErrorBoundary key={`${token.id} ${address.view} ${address.view === "session" ? address.session : ""}`}>
          <Page address={address} />
        </ErrorBoundary>
      </PageLayout>
    </AccountContext.Provider>
  );
}
