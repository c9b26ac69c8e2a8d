import type { ComponentChildren, VNode } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { isCairnError } from "../../client/index.js";
import { isTransient } from "../../client/transport/retry.js";
import { describeError } from "../lib/describe-error.js";
import type { Load } from "../lib/use-load.js";

export function Loading({ what }: { what: string }): VNode {
  return (
    <p class="state loading" role="status">
      {what}…
    </p>
  );
}

export function EmptyState({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="state">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

function Failure({ error, retry }: { error: unknown; retry(): void }): VNode {
  return (
    <div class="state" role="alert">
      <h2>This could not be loaded</h2>
      <p>
        {describeError(error)} {isTransient(error) && "The page tries again by itself."}
      </p>
      <button type="button" onClick={retry}>
        Try again
      </button>
    </div>
  );
}

export function InlineError({ error }: { error: unknown }): VNode | null {
  if (error === undefined) return null;
  return (
    <p class="error" role="alert">
      {describeError(error)}
    </p>
  );
}

interface LoadedProps<Value> {
  load: Load<Value>;
  what: string;
  /** Shown in place of the error message if the load fails with `NOT_FOUND`. */
  missing?: VNode;
  children(value: Value): ComponentChildren;
}

/** Renders `children` with a load's value. Until there is one, it shows that `what` is loading, or the error. */
export function Loaded<Value>({ load, what, missing, children }: LoadedProps<Value>): VNode {
  if (load.value !== undefined) return <>{children(load.value)}</>;
  if (load.error === undefined) return <Loading what={`Loading ${what}`} />;
  return missing && isCairnError(load.error, "NOT_FOUND") ? missing : <Failure error={load.error} retry={load.retry} />;
}

/**
 * Shows an error in place of a view that throws while rendering, so that unexpected data cannot blank the whole page.
 */
export function ErrorBoundary({ children }: { children: ComponentChildren }): ComponentChildren {
  const [error, reset] = useErrorBoundary();
  return error ? <Failure error={error} retry={reset} /> : children;
}
