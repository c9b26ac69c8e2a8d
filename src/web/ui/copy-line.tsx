import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { Icon } from "./icon.js";
import { announce } from "./toast.js";

/** A line of text with a button that copies it. */
export function CopyLine({ text, what }: { text: string; what: string }): VNode {
  const code = useRef<HTMLElement>(null);
  const copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(text);
      announce(`Copied the ${what}`);
    } catch {
      // Plain HTTP has no clipboard, except on localhost.
      if (code.current) getSelection()?.selectAllChildren(code.current);
      announce(`The ${what} is selected. Copy it with Ctrl+C or ⌘C.`);
    }
  };
  return (
    <div class="copy-line">
      <code ref={code}>{text}</code>
      <button type="button" class="quiet" aria-label={`Copy the ${what}`} title={`Copy the ${what}`} onClick={copy}>
        <Icon name="copy" />
      </button>
    </div>
  );
}
