import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { describeError } from "../lib/describe-error.js";

interface Toast {
  text: string;
  failed: boolean;
}

let show: ((toast: Toast) => void) | undefined;

/** Says briefly that something was done, to screen readers too. */
export function announce(text: string): void {
  show?.({ text, failed: false });
}

export function announceFailure(error: unknown): void {
  show?.({ text: describeError(error), failed: true });
}

export function Toasts(): VNode {
  const [toast, setToast] = useState<Toast>();
  show = setToast;
  useEffect(() => {
    const timer = setTimeout(() => setToast(undefined), toast?.failed ? 12_000 : 4000);
    return () => clearTimeout(timer);
  }, [toast]);
  return (
    <div class="toasts" aria-live="polite">
      {toast && <p class={toast.failed ? "toast failed" : "toast"}>{toast.text}</p>}
    </div>
  );
}
