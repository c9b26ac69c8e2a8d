import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { Icon } from "./icon.js";
import { showToast } from "./toast.js";

/** A line of text with a button that copies it. */
export function CopyLine({ text, what, label }: { text: string; what: string; label?: string }): VNode {
  const code = useRef<HTMLElement>(null);
  const copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(text);
      showToast(`Copied the ${what}`);
    } catch {
      // Browsers offer no clipboard to a page on plain HTTP, except on localhost. The text is selected for the person
      // to copy.
      if (code.current) getSelection()?.selectAllChildren(code.current);
      showToast(`The ${what} is selected. Copy it with Ctrl+C or ⌘C.`);
    }
  };
  return (
    <div class="copy-line">
      {label && <strong>{label}</strong>}
      <code ref={code}>{text}</code>
      <button type="button" class="quiet" aria-label={`Copy the ${what}`} title={`Copy the ${what}`} onClick={copy}>
        <Icon name="copy" />
      </button>
    </div>
  );
}
