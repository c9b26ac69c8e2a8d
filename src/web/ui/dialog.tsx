import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { useTask } from "../lib/use-task.js";
import { InlineError } from "./load-states.js";

interface DialogProps {
  title: string;
  /** The label of the button that runs `onConfirm`. */
  confirm: string;
  /** True if confirming may destroy something. The button is then styled as a warning. */
  danger?: boolean;
  disabled?: boolean;
  /** True if the dialog stays open after `onConfirm`, to show its result. */
  staysOpen?: boolean;
  onConfirm(): Promise<unknown>;
  onClose(): void;
  children: ComponentChildren;
}

export function Dialog(props: DialogProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const task = useTask();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const submit = (event: Event): void => {
    event.preventDefault();
    task.run(async () => {
      await props.onConfirm();
      if (!props.staysOpen) dialog.current?.close();
    });
  };
  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={props.onClose}>
      <form onSubmit={submit}>
        <h2 id={titleId}>{props.title}</h2>
        {props.children}
        <InlineError error={task.error} />
        <footer>
          <button type="button" onClick={() => dialog.current?.close()}>
            {props.staysOpen ? "Close" : "Cancel"}
          </button>
          <button
            type="submit"
            class={props.danger ? "danger" : "primary"}
            disabled={props.disabled}
            aria-busy={task.busy}
          >
            {props.confirm}
          </button>
        </footer>
      </form>
    </dialog>
  );
}
