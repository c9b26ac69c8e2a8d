import type { VNode } from "preact";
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
