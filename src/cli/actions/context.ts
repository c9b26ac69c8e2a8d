import type { Cairn, Checkpoint } from "../../client/index.js";
import { newClient } from "../base/client.js";
import { connection } from "../base/config.js";
import { CliError } from "../base/errors.js";
import { describeCheckpoint, type ResolveOptions, resolveRef } from "../base/refs.js";
import type { Reporter } from "../base/reporter.js";
import { folderScope } from "./folder-scope.js";

/**
 * The server and the session that the user named. What is absent comes from the environment, the login or the token.
 */
export interface Selection {
  url?: string;
  session?: string;
  /** The conversation that a REF is looked up in, if not the last active one of the current folder. */
  conversation?: string;
}

/** What every action is given: the selected server and session, and a reporter for notes, warnings and progress. */
export class ActionContext {
  readonly selection: Selection;
  readonly reporter: Reporter;
  private cairn: Promise<Cairn> | undefined;
  private tokenSession: Promise<string | undefined> | undefined;

  constructor(selection: Selection, reporter: Reporter) {
    this.selection = selection;
    this.reporter = reporter;
  }

  client(): Promise<Cairn> {
    this.cairn ??= connection(this.selection.url).then(newClient);
    return this.cairn;
  }

  /** The selected session: the one that was named, else `CAIRN_SESSION`, else the one that the token is limited to. */
  async optionalSession(): Promise<string | undefined> {
    // `--session "$UNSET"` is refused, because falling back would quietly select some other session.
    if (this.selection.session === "") throw new CliError("USAGE", "--session is empty");
    const named = this.selection.session ?? process.env.CAIRN_SESSION;
    if (named) return named;
    this.tokenSession ??= this.client().then(async (cairn) => (await cairn.me()).token.session ?? undefined);
    return this.tokenSession;
  }

  async session(): Promise<string> {
    const session = await this.optionalSession();
    if (session !== undefined) return session;
    throw new CliError("USAGE", "No session is selected", "Add --session, or set CAIRN_SESSION.");
  }

  /** The checkpoint that a REF names, without the content of its parts. `resolveRef` says what a REF can be. */
  async resolve(ref: string, { exact }: Pick<ResolveOptions, "exact"> = {}): Promise<Checkpoint> {
    const [cairn, session] = [await this.client(), await this.optionalSession()];
    const onOtherHead = (head: Checkpoint): void =>
      this.reporter.note(
        `The head, ${describeCheckpoint(head)}, is another conversation's. This folder's newest is used.`,
      );
    const scope = await folderScope(cairn.url, session, this.selection.conversation);
    return resolveRef(cairn, ref, session, { scope, exact, onOtherHead });
  }
}
