import type { VNode } from "preact";
import type { Pages } from "../data/pages.js";
import { useTask } from "../lib/use-task.js";
import { InlineError } from "./load-states.js";

/** The button under a list of sessions that has not ended. */
export function MorePages({ pages: { showMore } }: { pages: Pages<unknown> }): VNode {
  const task = useTask();
  return (
    <>
      <InlineError error={task.error} />
      {showMore && (
        <button type="button" class="centred" aria-busy={task.busy} onClick={() => task.run(showMore)}>
          Show more sessions
        </button>
      )}
    </>
  );
}
