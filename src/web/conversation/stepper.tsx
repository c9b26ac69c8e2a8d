import type { VNode } from "preact";
import type { Scan } from "../../formats/transcripts/scan.js";
import { formatCount } from "../lib/numbers.js";
import { Icon } from "../ui/icon.js";

interface StepperProps {
  scan: Scan;
  /** The key of the entry that the person is at. It need not be one that the scan found. */
  current?: string;
  /** What one of the things found is called. */
  noun: string;
  onStep(index: number): void;
}

/** The index of the place before the current one, or with `by` 1 after it. The list is a ring. */
export function stepFrom({ found }: Scan, current: string | undefined, by: 1 | -1): number {
  const index = found.findIndex(({ key }) => key === current);
  return index < 0 ? (by === 1 ? 0 : found.length - 1) : (index + by + found.length) % found.length;
}

/** Buttons that go from one thing that a scan found to the next. */
export function Stepper({ scan, current, noun, onStep }: StepperProps): VNode {
  const index = scan.found.findIndex(({ key }) => key === current);
  return (
    <>
      {scan.found.length > 0 && (
        <span class="stepper">
          {([-1, 1] as const).map((by) => (
            <button
              key={by}
              type="button"
              class="quiet"
              aria-label={`${by < 0 ? "Previous" : "Next"} ${noun}`}
              onClick={() => onStep(stepFrom(scan, current, by))}
            >
              <Icon name={by < 0 ? "up" : "down"} />
            </button>
          ))}
          <span class="muted" role="status">
            {index >= 0 && `${(index + 1).toLocaleString("en")} of ${scan.found.length.toLocaleString("en")}`}
          </span>
        </span>
      )}
      {scan.unread.length > 0 && (
        <span class="cut">{formatCount(scan.unread.length, "stretch was", "stretches were")} too long to read.</span>
      )}
    </>
  );
}
