import type { ComponentChildren, VNode } from "preact";
import { SharePage } from "../checkpoint/share-page.js";
import { AccountContext } from "../data/account.js";
import type { Address, ShareAddress } from "../lib/address.js";
import { useAddress } from "../lib/navigation.js";
import { SessionPage } from "../sessions/session-page.js";
import { SessionsPage } from "../sessions/sessions-page.js";
import { Logo } from "../ui/icon.js";
import { ErrorBoundary, Loading } from "../ui/load-states.js";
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
  if (address.view === "session") return <SessionPage address={address} />;
  return address.view === "usage" ? <UsagePage /> : <SessionsPage address={address} />;
}

export function App(): VNode {
  const { account, checking, problem, signIn, signOut } = useSignIn();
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
        <a href="#usage" aria-current={address.view === "usage" ? "page" : undefined}>
          Usage
        </a>
      </nav>
      <span class="owner">{owner.name}</span>
      <button type="button" class="quiet" onClick={signOut}>
        Sign out
      </button>
    </>
  );
  return (
    <AccountContext.Provider value={account}>
      <PageLayout topBar={topBar}>
        <ErrorBoundary key={`${token.id} ${address.view} ${address.view === "session" ? address.session : ""}`}>
          <Page address={address} />
        </ErrorBoundary>
      </PageLayout>
    </AccountContext.Provider>
  );
}
