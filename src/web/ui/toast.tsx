import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { describeError } from "../lib/describe-error.js";

interface Toast {
  text: string;
  failed: boolean;
}

/** Set by the mounted `Toasts` component, so that code outside any component can show a toast. */
let show: ((toast: Toast) => void) | undefined;

/** Shows a message for a few seconds, to confirm that something was done. Screen readers read it out. */
export function showToast(text: string): void {
  show?.({ text, failed: false });
}

export function showErrorToast(error: unknown): void {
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
