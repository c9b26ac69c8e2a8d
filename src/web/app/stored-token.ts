const STORAGE_KEY = "cairn-token";

/**
 * Runs `use`, and ignores its error. A browser that forbids storage throws on any access to it. Signing in still works
 * there, but the token is kept only in memory.
 */
function withStorage<Result>(use: () => Result): Result | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}

export function storedToken(): string | undefined {
  return withStorage(() => sessionStorage.getItem(STORAGE_KEY) ?? localStorage.getItem(STORAGE_KEY)) ?? undefined;
}

/** Removes this token from storage. If another tab has since stored a different token, that one is left in place. */
export function forgetToken(token: string): void {
  withStorage(() => {
    for (const storage of [sessionStorage, localStorage])
      if (storage.getItem(STORAGE_KEY) === token) storage.removeItem(STORAGE_KEY);
  });
}

export function forgetAnyToken(): void {
  withStorage(() => [sessionStorage, localStorage].map((storage) => storage.removeItem(STORAGE_KEY)));
}

/** Stores the token: until the person signs out if `remember` is true, and otherwise until the tab is closed. */
export function storeToken(token: string, remember: boolean): void {
  forgetAnyToken();
  withStorage(() => (remember ? localStorage : sessionStorage).setItem(STORAGE_KEY, token));
}
