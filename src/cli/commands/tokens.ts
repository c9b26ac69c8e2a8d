import { type Command, InvalidArgumentError } from "commander";
import type { NewToken, Scope, TokenRequest } from "../../client/index.js";
import { firstItems, PAGE } from "../actions/list.js";
import { formatExpiry, formatTime, plural } from "../base/text.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { limitOption, printItems } from "./shared/lists.js";
import { dryRunOption, parseDuration } from "./shared/options.js";
import type { Output } from "./shared/output.js";

const SCOPES: Scope[] = ["read", "write", "delete", "manage"];

function parseScopes(text: string): Scope[] {
  return text.split(",").map((word) => {
    const scope = SCOPES.find((known) => known === word.trim());
    if (!scope) throw new InvalidArgumentError(`The scopes are ${SCOPES.join(", ")}.`);
    return scope;
  });
}

export interface TokenOptions {
  name?: string;
  scopes: Scope[];
  session?: string;
  anyName?: boolean;
  parentSession?: string;
  ttl?: number;
}

export function tokenOptions(command: Command, scopes: Scope[] = SCOPES): Command {
  return command
    .option("--name <name>", "what the token is for")
    .option("--scopes <scopes>", `some of ${SCOPES.join(",")}`, parseScopes, scopes)
    .option("-s, --session <session>", "limit it to this session and its sub-sessions")
    .option("--any-name", "let it give a sub-session any free name, not only SESSION/...")
    .option("--parent-session <session>", "confirm the parent of a session that a sandbox made")
    .option("--ttl <duration>", "let it expire after this long, such as 12h", parseDuration);
}

export const tokenRequest = ({ ttl, ...fields }: TokenOptions): TokenRequest => ({ ...fields, ttlSeconds: ttl });

/** Only the token goes to standard output, so that `$(cairn tokens create)` works. */
export function printNewToken(out: Output, token: NewToken): void {
  if (!out.json) out.note(`Made token ${token.id} (${token.scopes.join(", ")}). It is shown only this once.`);
  out.result(token, () => [token.token]);
}

export const tokens: Definition = (command) => {
  const list = command
    .command("list", { isDefault: true })
    .description("List tokens")
    .addOption(limitOption())
    .action(
      withContext(async (context, { limit }: { limit: number }) => {
        printItems(context.out, await firstItems(context.out, (await context.client()).tokens.list(PAGE), limit), {
          ID: (token) => token.id,
          NAME: (token) => token.name ?? "-",
          SCOPES: (token) => token.scopes.join(","),
          SESSION: (token) => token.session ?? "-",
          CREATED: (token) => formatTime(token.createdAt),
          EXPIRES: (token) => formatExpiry(token.expiresAt),
        });
      }),
    );
  addExamples(list, ["cairn tokens list --json"]);

  const create = tokenOptions(command.command("create"), ["read", "write"])
    .description("Make a token, no stronger or longer-lived than this one")
    .action(
      withContext(async (context, options: TokenOptions) => {
        printNewToken(context.out, await (await context.client()).tokens.create(tokenRequest(options)));
      }),
    );
  addExamples(create, [
    "cairn tokens create --session run-42 --ttl 12h",
    "cairn tokens create --name ci --scopes read",
  ]);

  const revoke = command
    .command("revoke")
    .description("Revoke a token, and the tokens and shares that it made")
    .argument("<id>")
    .addOption(dryRunOption())
    .action(
      withContext(async (context, options: { dryRun?: boolean }, id: string) => {
        const revocation = await (await context.client()).tokens.revoke(id, options);
        const verb = revocation.dryRun ? "Would revoke" : "Revoked";
        context.out.result(revocation, () => [`${verb} ${plural(revocation.tokens, "token")}.`]);
      }),
    );
  addExamples(revoke, ["cairn tokens revoke ID --dry-run"]);
  addExamples(command, ["cairn tokens", "CAIRN_TOKEN=$(cairn tokens create --session run-42 --ttl 12h) ./run-agent"]);
};
