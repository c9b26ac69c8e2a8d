import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { SessionStatus } from "../../client/index.js";
import { formatRelative, formatTime } from "../format.js";
import { Icon, type IconName } from "./icon.js";
import { announce } from "./toast.js";

interface ActionProps {
  icon: IconName;
  label: string;
  /** Why it cannot be done. The button stays in reach of the keyboard, and says so. */
  refusal?: string;
  busy?: boolean;
  onClick(): void;
}

export function Action({ icon, label, refusal, busy, onClick }: ActionProps): VNode {
  return (
    <button
      type="button"
      class="quiet action"
      title={refusal ?? label}
      aria-label={label}
      aria-disabled={refusal !== undefined}
      aria-busy={busy}
      onClick={() => (refusal === undefined ? onClick() : announce(refusal))}
    >
      <Icon name={icon} />
      <span>{label}</span>
    </button>
  );
}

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

export function When({ time }: { time: string }): VNode {
  return (
    <time dateTime={time} title={formatTime(time)}>
      {formatRelative(time)}
    </time>
  );
}

export function Status({ status }: { status: SessionStatus }): VNode {
  return <span class={`status ${status}`}>{status}</span>;
}
