import type { VNode } from "preact";
import { formatRelative, formatTime } from "../lib/times.js";

export function RelativeTime({ time }: { time: string }): VNode {
  return (
    <time dateTime={time} title={formatTime(time)}>
      {formatRelative(time)}
    </time>
  );
}
