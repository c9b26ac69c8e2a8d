import { useRef, useState } from "preact/hooks";

export interface Task {
  busy: boolean;
  error?: unknown;
  run(work: () => Promise<unknown>): void;
}

/**
 * Tracks work that a person starts, such as by pressing a button: whether it is running, and its error if it failed.
 * `run` does nothing while earlier work is still running, so a double click does the work once.
 */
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
