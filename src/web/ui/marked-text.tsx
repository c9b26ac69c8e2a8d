import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { Piece } from "../lib/differences.js";
import { formatCount } from "../lib/numbers.js";
import { printable, withInvisiblesShown } from "../lib/printable.js";

/** How many characters are shown at each end of a long stretch that the two texts share, and of one that differs. */
const [SHARED_EDGE, DIFFERING_EDGE] = [80, 1000];
const CHARACTERS_PER_PRESS = 50_000;

function Stretch({ text, edge, show }: { text: string; edge: number; show(text: string): string }): ComponentChildren {
  const [opened, setOpened] = useState(0);
  const hidden = text.length - 2 * edge - opened;
  if (hidden < edge) return show(text);
  return (
    <>
      {show(text.slice(0, edge + opened))}
      <button type="button" class="link gap" onClick={() => setOpened(opened + CHARACTERS_PER_PRESS)}>
        … {formatCount(hidden, "character")} …
      </button>
      {show(text.slice(-edge))}
    </>
  );
}

/** One of two texts, with what the other lacks marked. The middle of a long stretch is left out until it is asked for. */
export function MarkedText({ pieces }: { pieces: Piece[] }): VNode {
  const sharedEdge = pieces.length > 1 ? SHARED_EDGE : DIFFERING_EDGE;
  return (
    <>
      {pieces.map(({ text, differs }, index) =>
        differs ? (
          <mark key={index}>
            <Stretch text={text} edge={DIFFERING_EDGE} show={withInvisiblesShown} />
          </mark>
        ) : (
          <Stretch key={index} text={text} edge={sharedEdge} show={printable} />
        ),
      )}
    </>
  );
}
