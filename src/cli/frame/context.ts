import { Cairn, type CairnOptions, type Checkpoint } from "../../client/index.js";
import { connection } from "./config.js";
import { CliError } from "./errors.js";
import { lightFetch } from "./fetch.js";
import { Output } from "./output.js";
import { resolveRef } from "./refs.js";

export interface GlobalOptions {
  json?: boolean;
  url?: string;
  session?: string;
  data?: string;
}

/** A person is waiting, so a server that is down is reported within a few seconds. */
const RETRIES = 3;

export function newClient(options: CairnOptions): Cairn {
  return new Cairn({ retries: RETRIES, fetch: lightFetch, ...options });
}

/** What every command gets: its output, and the server and session that flags, environment and login select. */
export class Context {
  readonly out: Output;
  readonly options: GlobalOptions;
  private cairn: Promise<Cairn> | undefined;
  private limit: Promise<string | undefined> | undefined;

  constructor(options: GlobalOptions) {
    this.options = options;
    this.out = new Output(options.json === true);
  }

  client(): Promise<Cairn> {
    this.cairn ??= connection(this.options.url).then(newClient);
    return this.cairn;
  }

  /** `--session`, else `CAIRN_SESSION`, else the session that the token is limited to. */
  async optionalSession(): Promise<string | undefined> {
    // An unset shell variable must not quietly select some other session.
    if (this.options.session === "") throw new CliError("USAGE", "--session is empty");
    const named = this.options.session ?? process.env.CAIRN_SESSION;
    if (named) return named;
    this.limit ??= this.client().then(async (cairn) => (await cairn.me()).token.session ?? undefined);
    return this.limit;
  }

  async session(): Promise<string> {
    const session = await this.optionalSession();
    if (session !== undefined) return session;
    throw new CliError("USAGE", "No session is selected", "Add --session, or set CAIRN_SESSION.");
  }

  /** The checkpoint that a REF names, without content. */
  async resolve(ref: string): Promise<Checkpoint> {
    return resolveRef(await this.client(), ref, await this.optionalSession());
  }
}
