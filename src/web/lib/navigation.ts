import { useEffect, useState } from "preact/hooks";
import { type Address, hrefOf, parseAddress } from "./address.js";

const WRITE_EVERY_MS = 200;
const listeners = new Set<(address: Address) => void>();
let pendingAddress: Address | undefined;
let throttleTimer: ReturnType<typeof setTimeout> | undefined;

/**
 * Writes the latest address to the address bar, at most once in `WRITE_EVERY_MS`. Browsers ignore calls to
 * `replaceState` that come too often, as they would while an arrow key is held down.
 */
function writePendingAddress(): void {
  throttleTimer = undefined;
  if (!pendingAddress) return;
  history.replaceState(null, "", hrefOf(pendingAddress));
  pendingAddress = undefined;
  throttleTimer = setTimeout(writePendingAddress, WRITE_EVERY_MS);
}

/** Goes to an address, and adds it to the browser's history, so that Back returns to the present one. */
export function navigate(address: Address): void {
  location.hash = hrefOf(address);
}

/**
 * Goes to an address without adding to the browser's history. It is for changes that come in quick succession, such as
 * typing a search or moving through the tree by keyboard. Views get the address at once; the address bar may lag.
 */
export function replaceAddress(address: Address): void {
  pendingAddress = address;
  if (throttleTimer === undefined) writePendingAddress();
  for (const listener of listeners) listener(address);
}

/** The current address. The component is rendered again whenever it changes. */
export function useAddress(): Address {
  const [address, setAddress] = useState(() => parseAddress(location.hash));
  useEffect(() => {
    const read = (): void => {
      pendingAddress = undefined;
      setAddress(parseAddress(location.hash));
    };
    listeners.add(setAddress);
    addEventListener("hashchange", read);
    return () => {
      listeners.delete(setAddress);
      removeEventListener("hashchange", read);
    };
  }, []);
  return address;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Cairn`;
  }, [title]);
}
