import { useEffect, useState } from "preact/hooks";
import { type Address, hrefOf, parseAddress } from "./address.js";

const WRITE_EVERY_MS = 200;
const listeners = new Set<(address: Address) => void>();
let unwritten: Address | undefined;
let pause: ReturnType<typeof setTimeout> | undefined;

/** Browsers ignore a page that rewrites its address as fast as a held key repeats. */
function writeAddress(): void {
  pause = undefined;
  if (!unwritten) return;
  history.replaceState(null, "", hrefOf(unwritten));
  unwritten = undefined;
  pause = setTimeout(writeAddress, WRITE_EVERY_MS);
}

/** Goes to an address. Back returns to the present one. */
export function go(address: Address): void {
  location.hash = hrefOf(address);
}

/** Changes the address without adding to the browser's history, for typing and stepping. */
export function adjust(address: Address): void {
  unwritten = address;
  if (pause === undefined) writeAddress();
  for (const listener of listeners) listener(address);
}

export function useAddress(): Address {
  const [address, setAddress] = useState(() => parseAddress(location.hash));
  useEffect(() => {
    const read = (): void => {
      unwritten = undefined;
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
