import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useTitle } from "../lib/navigation.js";
import { Logo } from "../ui/icon.js";

interface SignInProps {
  problem?: string;
  onSubmit(token: string, remember: boolean): void;
}

export function SignIn({ problem, onSubmit }: SignInProps): VNode {
  const [token, setToken] = useState("");
  const [remember, setRemember] = useState(true);
  useTitle("Sign in");
  const submit = (event: Event): void => {
    event.preventDefault();
    onSubmit(token.trim(), remember);
  };
  // The inputs have no `name`. If the script failed and the browser submitted the form itself, it would put every named
  // input in the URL's query string, where the token could be logged.
  return (
    <main class="sign-in">
      <form onSubmit={submit}>
        <Logo />
        <h1>Sign in to Cairn</h1>
        <p class="muted">See what an agent did, and where to go back to.</p>
        <label class="field">
          Token
          <input
            type="password"
            required
            autocomplete="off"
            value={token}
            onInput={(event) => setToken(event.currentTarget.value)}
          />
        </label>
        <label class="check">
          <input type="checkbox" checked={remember} onChange={(event) => setRemember(event.currentTarget.checked)} />
          Stay signed in on this device
        </label>
        {problem && (
          <p class="error" role="alert">
            {problem}
          </p>
        )}
        <button type="submit" class="primary">
          Sign in
        </button>
        <p class="muted small">
          On your own machine, <code>cairn serve</code> prints a link that signs you in. Elsewhere, ask whoever runs
          this server for a token.
        </p>
      </form>
    </main>
  );
}
