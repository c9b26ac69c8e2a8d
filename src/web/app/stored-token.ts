const KEY = "cairn-token";

/** A browser may forbid storage. The token then lasts until the page is closed. */
function withStorage<Result>(use: () => Result): Result | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}

export function storedToken(): string | undefined {
  return withStorage(() => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY)) ?? undefined;
}

/** Another tab may have stored a newer token meanwhile, which stays. */
export function forgetToken(token: string): void {
  withStorage(() => {
    for (const storage of [sessionStorage, localStorage]) if (storage.getItem(KEY) === token) storage.removeItem(KEY);
  });
}

export function forgetAnyToken(): void {
  withStorage(() => [sessionStorage, localStorage].map((storage) => storage.removeItem(KEY)));
}

export function storeToken(token: string, remember: boolean): void {
  forgetAnyToken();
  withStorage(() => (remember ? localStorage : sessionStorage).setItem(KEY, token));
}
