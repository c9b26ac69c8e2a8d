import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import { text } from "node:stream/consumers";
import type { Identity } from "../../client/index.js";
import { logIn, logOut } from "../actions/login.js";
import { configPath, serverUrl } from "../base/config.js";
import { CliError } from "../base/errors.js";
import { formatExpiry, table } from "../base/text.js";
import type { Context } from "./shared/context.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";

export const login: Definition = (command) => {
  command
    .description(
      "Check a token and keep it, readable only by you. It is taken from --token, standard input or CAIRN_TOKEN.",
    )
    .option("--token <token>", "the token; other users can see a command's arguments, so prefer standard input")
    .option("--status", "show who the present token is, and save nothing")
    .action(
      withContext(async (context, options: { token?: string; status?: boolean }) => {
        if (!options.status) return runLogin(context, options.token);
        const cairn = await context.client();
        const identity = await cairn.me();
        context.out.result({ url: cairn.url, ...identity }, () => describe(cairn.url, identity));
      }),
    );
  addExamples(command, [
    "cairn login --url https://cairn.example.com",
    "cairn login < token.txt",
    "cairn login --status",
  ]);
};

export const logout: Definition = (command) => {
  command.action(
    withContext(async ({ options, out }) => {
      const { url, removed } = await logOut(options.url);
      out.result({ url, removed }, () => [
        removed ? `Forgot the token for ${url}. It stays valid until it is revoked.` : `No token was saved for ${url}.`,
      ]);
    }),
  );
  addExamples(command, ["cairn logout", "cairn logout --url https://cairn.example.com"]);
};

async function runLogin({ options, out }: Context, given: string | undefined): Promise<void> {
  const url = await serverUrl(options.url);
  const token = (given ?? (await readToken(url))).trim();
  if (!token) throw new CliError("USAGE", "No token was given", "Pipe it in: cairn login < token.txt");
  const identity = await logIn({ url, token }, out);
  out.result({ url, ...identity }, () => [...describe(url, identity), `The token is saved in ${configPath()}`]);
}

async function readToken(url: string): Promise<string> {
  if (!process.stdin.isTTY) return (await text(process.stdin)).trim() || (process.env.CAIRN_TOKEN ?? "");
  if (process.env.CAIRN_TOKEN) return process.env.CAIRN_TOKEN;
  const discardEcho = new Writable({ write: (_chunk, _encoding, done) => done() });
  const prompt = createInterface({ input: process.stdin, output: discardEcho, terminal: true });
  process.stderr.write(`Token for ${url}: `);
  try {
    return await new Promise((resolve) => prompt.once("line", resolve).once("close", () => resolve("")));
  } finally {
    prompt.close();
    process.stderr.write("\n");
  }
}

function describe(url: string, { owner, token }: Identity): string[] {
  return table([
    ["server", url],
    ["owner", owner.name],
    ["scopes", token.scopes.join(", ")],
    ["session", token.session ?? "any"],
    ["expires", formatExpiry(token.expiresAt)],
  ]);
}
