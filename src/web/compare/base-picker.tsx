import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Cairn, Checkpoint } from "../../client/index.js";
import { useAccount } from "../data/account.js";
import { hrefOf, type SessionAddress } from "../lib/address.js";
import { navigate } from "../lib/navigation.js";
import { printable } from "../lib/printable.js";
import { useTask } from "../lib/use-task.js";
import { titleOf } from "../ui/checkpoint-labels.js";
import { InlineError } from "../ui/load-states.js";

const MAX_CHOICES = 8;
/** The start of an id is taken without a question only from this length, at which it is no word that was mistyped. */
const SURE_ID_CHARACTERS = 12;

/**
 * The checkpoints that a typed text may mean: those of this session with that number or name, or else those of any
 * session whose id starts so. `isSure` if there is no doubt which is meant.
 */
async function findMeanings(
  cairn: Cairn,
  session: string,
  text: string,
): Promise<{ found: Checkpoint[]; isSure: boolean }> {
  const { checkpoints } = cairn;
  const number = /^#?(\d{1,12})$/.exec(text)?.[1];
  const numbered = number ? await checkpoints.list({ session, sequence: Number(number) }).toArray(1) : [];
  const named =
    numbered.length > 0 ? numbered : await checkpoints.list({ session, name: text }).toArray(MAX_CHOICES + 1);
  if (named.length > 0 || !/^[\w-]{1,64}$/.test(text)) return { found: named, isSure: named.length === 1 };
  const { items } = await checkpoints.list({ idPrefix: text, limit: MAX_CHOICES + 1 }).page();
  return { found: items, isSure: items.length === 1 && text.length >= SURE_ID_CHARACTERS };
}

export function BasePicker({ address }: { address: SessionAddress }): VNode {
  const { cairn } = useAccount();
  const [text, setText] = useState("");
  const [choices, setChoices] = useState<Checkpoint[]>([]);
  const task = useTask();
  const setBase = async (): Promise<void> => {
    setChoices([]);
    const { found, isSure } = await findMeanings(cairn, address.session, text.trim());
    if (found.length === 0) throw new Error("No checkpoint has that number, name or id.");
    if (isSure) navigate({ ...address, from: found[0]?.id });
    else setChoices(found);
  };
  const submit = (event: Event): void => {
    event.preventDefault();
    task.run(setBase);
  };
  return (
    <form class="toolbar" onSubmit={submit}>
      <input
        aria-label="Base checkpoint"
        placeholder="Number, name or id"
        required
        maxLength={512}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
      <button type="submit" aria-busy={task.busy}>
        Set base
      </button>
      <span class="muted wide-only">or Shift-click a row. A plain click changes the other side.</span>
      <InlineError error={task.error} />
      {choices.length > 0 && (
        <div class="choices" role="alert">
          <p>That is not the number or name of exactly one checkpoint here. Which do you mean?</p>
          {choices.slice(0, MAX_CHOICES).map((choice) => (
            <a key={choice.id} href={hrefOf({ ...address, from: choice.id })} onClick={() => setChoices([])}>
              {printable(choice.session)} #{choice.sequence} {titleOf(choice)} <code>{choice.id}</code>
            </a>
          ))}
          {choices.length > MAX_CHOICES && <p class="muted">There are more. Type a number, or more of an id.</p>}
        </div>
      )}
    </form>
  );
}
