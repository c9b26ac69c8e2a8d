const SECRET_NAME = new RegExp(
  `(^|/)(${[
    String.raw`\.env(\.[^/]*)?|[^/]+\.env|\.envrc|\.dev\.vars(\.[^/]*)?`,
    String.raw`[._]netrc|\.pgpass|\.pypirc|\.git-credentials|\.credentials\.json`,
    String.raw`\.aws/credentials|\.docker/config\.json|\.kube/config|\.cairn/.*`,
    String.raw`id_(rsa|dsa|ecdsa|ed25519)(_sk)?|[^/]+\.(p12|pfx|jks|keystore|ppk)`,
  ].join("|")})$`,
  "is",
);
const TEMPLATE_NAME = /[./](example|sample|template|dist|defaults)(\.env)?$/i;

/**
 * Matches a file that starts with a private key's marker, or a marker followed by a key's body anywhere. Source code
 * that only mentions the marker does not match.
 */
const PRIVATE_KEY =
  /^\s*-----BEGIN [A-Z ]*PRIVATE KEY|-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\[rn]|[\w-]+: [^\n]{0,80}\n){0,40}[A-Za-z0-9+/]{40}/;
/**
 * Matches a token, an admin token or the secret of a share link. If such a file were saved, someone who is shown one
 * checkpoint could use it to read the others.
 */
const CAIRN_TOKEN = /cairn_[a-z0-9]{1,10}_[a-z0-9]{32}/;
/**
 * Settings files that are usually harmless, each with a pattern for a credential in it. A reference to a variable, such
 * as `${NPM_TOKEN}`, does not match.
 */
const SECRET_SETTINGS: [name: RegExp, content: RegExp][] = [
  [/(^|\/)\.(npmrc|yarnrc\.yml)$/, /(_auth|authToken|_password)\s*[=:]\s*["']?[^\s"'$]/i],
  [/(^|\/)\.(gitmodules|gitconfig|lfsconfig)$/, /:\/\/[^\s/:@]+:[^\s/@]+@/],
];

/**
 * Matches the starts of common tokens. Secretlint is slow to load and to run, so it is given only the text around
 * these.
 */
const TOKEN_START =
  /gh[pousr]_\w{36}|github_pat_|npm_\w{36}|xox[abpor]-|sk-ant-|T3BlbkFJ|SG\.[\w-]{22}\.|shp(?:at|ca|pa|ss)_|lin_api_|(?:secret|SECRET|Secret)_?(?:access|ACCESS|Access)_?(?:key|KEY|Key)/g;
/**
 * The secretlint rules whose findings are ignored. They also match examples such as `postgres://user:pass@localhost`,
 * and leaving out a source file for that would lose work.
 */
const LOOSE_RULE = /basicauth|database-connection-string/;
const MOST_CANDIDATES = 200;

export function hasSecretName(path: string): boolean {
  return SECRET_NAME.test(path) && !TEMPLATE_NAME.test(`/${path}`);
}

export async function hasSecretContent(path: string, content: Buffer): Promise<boolean> {
  const text = content.toString("latin1");
  if (text.includes("PRIVATE KEY") && PRIVATE_KEY.test(text)) return true;
  if (CAIRN_TOKEN.test(text)) return true;
  if (SECRET_SETTINGS.some(([name, setting]) => name.test(path) && setting.test(text))) return true;

  const candidates: string[] = [];
  for (const { index } of text.matchAll(TOKEN_START)) {
    if (candidates.push(text.slice(Math.max(0, index - 200), index + 300)) === MOST_CANDIDATES) break;
  }
  if (candidates.length === 0) return false;
  const [{ lintSource }, { creator }] = await Promise.all([
    import("@secretlint/core"),
    import("@secretlint/secretlint-rule-preset-recommend"),
  ]);
  const { messages } = await lintSource({
    source: { filePath: "excerpt.txt", content: candidates.join("\n"), contentType: "text" },
    options: { config: { rules: [{ id: "recommend", rule: creator }] }, noPhysicFilePath: true },
  });
  return messages.some(({ ruleId }) => !LOOSE_RULE.test(ruleId));
}
