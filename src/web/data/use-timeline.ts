import { useEffect, useState } from "preact/hooks";
import type { Timeline, TimelineData } from "./timeline.js";

const POLL_MS = 5000;

/**
 * A timeline's current data. It asks the server for changes every `POLL_MS`, except while the browser tab is hidden,
 * and at once when the tab is shown again.
 */
export function useTimeline(timeline: Timeline): TimelineData {
  const [data, setData] = useState(timeline.data);
  useEffect(() => {
    timeline.onChange = setData;
    setData(timeline.data);
    let stopped = false;
    const poll = async (): Promise<void> => {
      if (!document.hidden) await timeline.refresh();
      if (!stopped) timer = setTimeout(poll, POLL_MS);
    };
    let timer = setTimeout(poll, POLL_MS);
    const onShown = (): void => void (document.hidden || timeline.refresh());
    document.addEventListener("visibilitychange", onShown);
    return () => {
      document.removeEventListener("visibilitychange", onShown);
      stopped = true;
      clearTimeout(timer);
      timeline.onChange = undefined;
    };
  }, [timeline]);
  return data;
}
