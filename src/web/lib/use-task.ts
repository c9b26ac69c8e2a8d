import { useRef, useState } from "preact/hooks";

export interface Task {
  busy: boolean;
  error?: unknown;
  run(work: () => Promise<unknown>): void;
}

/** Work that a person starts, one piece at a time. */
export function useTask(): Task {
  const [state, setState] = useState<Omit<Task, "run">>({ busy: false });
  const running = useRef(false);
  const run = async (work: () => Promise<unknown>): Promise<void> => {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    try {
      await work();
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, error });
    }
    running.current = false;
  };
  return { ...state, run };
}
