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

/** A key file, or a key with its body inside another file. Code that only names the marker is not one. */
const PRIVATE_KEY =
  /^\s*-----BEGIN [A-Z ]*PRIVATE KEY|-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\[rn]|[\w-]+: [^\n]{0,80}\n){0,40}[A-Za-z0-9+/]{40}/;
/** A token, an admin token or the secret of a share link. Whoever is shown one checkpoint must not get them all. */
const CAIRN_TOKEN = /cairn_[a-z0-9]{1,10}_[a-z0-9]{32}/;
/** Files that are usually harmless, with what makes them not. A reference such as `${NPM_TOKEN}` is harmless. */
const SECRET_SETTINGS: [name: RegExp, content: RegExp][] = [
  [/(^|\/)\.(npmrc|yarnrc\.yml)$/, /(_auth|authToken|_password)\s*[=:]\s*["']?[^\s"'$]/i],
  [/(^|\/)\.(gitmodules|gitconfig|lfsconfig)$/, /:\/\/[^\s/:@]+:[^\s/@]+@/],
];

/** Secretlint takes long to load and to run, so it sees only the lines that have the start of a token. */
const TOKEN_START =
  /gh[pousr]_\w{36}|github_pat_|npm_\w{36}|xox[abpor]-|sk-ant-|T3BlbkFJ|SG\.[\w-]{22}\.|shp(?:at|ca|pa|ss)_|lin_api_|(?:secret|SECRET|Secret)_?(?:access|ACCESS|Access)_?(?:key|KEY|Key)/g;
/** These also match examples such as `postgres://user:pass@localhost`, and leaving a source file out loses work. */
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
