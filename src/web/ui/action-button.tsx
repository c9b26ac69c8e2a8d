import type { VNode } from "preact";
import { Icon, type IconName } from "./icon.js";
import { showToast } from "./toast.js";

interface ActionButtonProps {
  icon: IconName;
  label: string;
  /** If set, the button is disabled for this reason. It can still be focused, and pressing it shows the reason. */
  disabledReason?: string;
  busy?: boolean;
  onClick(): void;
}

export function ActionButton({ icon, label, disabledReason, busy, onClick }: ActionButtonProps): VNode {
  return (
    <button
      type="button"
      class="quiet action"
      title={disabledReason ?? label}
      aria-label={label}
      aria-disabled={disabledReason !== undefined}
      aria-busy={busy}
      onClick={() => (disabledReason === undefined ? onClick() : showToast(disabledReason))}
    >
      <Icon name={icon} />
      <span>{label}</span>
    </button>
  );
}
