import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useTask } from "../lib/use-task.js";
import { InlineError } from "./load-states.js";
import { showErrorToast } from "./toast.js";

interface DialogProps {
  title: string;
  /** The label of the button that runs `onConfirm`. */
  confirm: string;
  /** True if confirming may destroy something. The button is then styled as a warning. */
  danger?: boolean;
  disabled?: boolean;
  wide?: boolean;
  /** True if the dialog stays open after `onConfirm`, to show its result. */
  staysOpen?: boolean;
  onConfirm(): Promise<unknown>;
  onClose(): void;
  children: ComponentChildren;
}

/** A question with one action. A request cannot be taken back, so once that is sent the dialog waits for its outcome. */
export function Dialog(props: DialogProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const task = useTask();
  const [isTooLate, setTooLate] = useState(false);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const submit = (event: Event): void => {
    event.preventDefault();
    if (!task.busy) setTooLate(false);
    task.run(async () => {
      await props.onConfirm().catch((error: unknown) => {
        // The browser's Back button still takes the dialog away.
        if (!dialog.current?.open) showErrorToast(error);
        throw error;
      });
      if (!props.staysOpen) dialog.current?.close();
    });
  };
  const cancel = (event: Event): void => {
    event.preventDefault();
    if (task.busy) setTooLate(true);
    else dialog.current?.close();
  };
  return (
    <dialog
      ref={dialog}
      class={props.wide ? "wide" : undefined}
      aria-labelledby={titleId}
      onKeyDown={(event) => event.key === "Escape" && cancel(event)}
      onCancel={cancel}
      onClose={props.onClose}
    >
      <form onSubmit={submit}>
        <h2 id={titleId}>{props.title}</h2>
        {props.children}
        {task.busy && isTooLate && (
          <p class="cut" role="alert">
            The request has been sent, and cannot be taken back. Waiting for its outcome…
          </p>
        )}
        <InlineError error={task.error} />
        <footer>
          <button type="button" onClick={cancel}>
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
