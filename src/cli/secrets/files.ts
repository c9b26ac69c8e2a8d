// Which files are secret, by their name or by their content. Such a file is withheld from a workspace, and never altered.
import { hashOf } from "../base/disk.js";
import { SecretFinder } from "./finder.js";
import { filesInside } from "./unwrap.js";

const { raw } = String;
const SETTINGS = "(ya?ml|json|toml|ini|properties|txt|conf|cfg|xml)";
/** What editors and people add to the name of a copy. */
const BACKUP = raw`(~|\.(bak|backup|old|orig|save|swp))?`;
const SECRET_NAME = new RegExp(
  `(^|/)(${[
    raw`\.env([._~-][^/]*)?|[^/]+\.env(\.local)?|\.envrc(\.[^/]*)?|\.dev\.vars(\.[^/]*)?|\.flaskenv|\.Renviron`,
    raw`env\.(local|prod|production)|#\.env[^/]*#|\.(ba|z)sh_history|\.(psql|mysql)_history|\.authinfo|\.claude\.json`,
    raw`\.gnupg/.*|secring\.gpg|\.azure/\w*token\w*\.json|gcloud/(credentials|access_tokens)\.db|[^/]+\.(p8|pk8)`,
    raw`[._]netrc|\.pgpass|pgpass\.conf|\.my(login)?\.cnf|\.pypirc|\.git-credentials|\.htpasswd|\.s3cfg|\.boto|\.dockercfg`,
    raw`\.vault[-_](token|pass(word)?)(\.txt)?|\.terraformrc|credentials\.tfrc\.json|\.cairn/.*|\.codex/auth\.json`,
    raw`\.(aws|cargo|gem)/credentials(\.toml)?|\.docker/config\.json|gh/hosts\.yml|rclone\.conf`,
    raw`\.kube/config|([^/]+[._-])?kubeconfig([._-][\w-]+\.(ya?ml|json)|\.(ya?ml|json|conf))?`,
    raw`[^/]*\.tfstate(\.[^/]*)?|[^/]+\.tfvars(\.json)?|([^/]+\.)?tfplan`,
    raw`([^/]*[._-])?secrets(\.[\w-]+|[_-](prod|production|staging|dev|local))?\.${SETTINGS}(\.dec)?|secret\.(ya?ml|json|toml|txt|key)|\.secrets?(/.*)?|secrets/[\w-]+\.txt`,
    raw`\.?credentials\.(json|ya?ml|toml|ini|csv)|application_default_credentials\.json|client_secret[^/]*\.json`,
    raw`([^/]+[._-])?service[-_]?account([._-]?key)?\.json|master\.key|credentials/[\w-]+\.key`,
    raw`id_(rsa|dsa|ecdsa|ed25519)(_sk)?|[^/]+\.(p12|pfx|jks|keystore|ppk|kdbx|keytab)`,
  ].join("|")})${BACKUP}$`,
  "is",
);
/** Every secret name has one of these pieces. This test is many times faster than the whole one, and rules out most files. */
const SECRET_NAME_PIECE =
  /(^|\/)(\.|_|id_)|env|secr|credential|tokens|key|account|kube|tf(state|vars|plan)|\.(conf|p8|pk8|p12|pfx|jks|ppk|kdbx)|hosts/i;
/** Examples, schemas, translations, workflows and Helm's templates have a secret file's name, but are source. Their content is still checked. */
const TEMPLATE_NAME =
  /[./_-](example|sample|template|tmpl|tpl|dist|defaults|schema)(\.\w+)?$|\/templates\/[^/]*secrets?\.ya?ml$|\.d\.ts$|\/(locales?|i18n|\.github\/workflows)\/.*secrets?\.\w+$/i;

/** Kinds of file that are secret under any name. A file is of a kind if it matches all of its patterns. */
const SECRET_KINDS: [name: RegExp, ...content: RegExp[]][] = [
  [/(^|\/)\.(npmrc|yarnrc\.yml)$/, /(_auth|authToken|_password)\s*[=:]\s*["']?[^\s"'$]/i],
  [/(^|\/)\.(gitmodules|gitconfig|lfsconfig)$/, /:\/\/[^\s/:@]+:[^\s/@]+@/],
  // A private key, Terraform's state, a kubeconfig, and a Kubernetes secret with values in it.
  [/./, /^\s*(-----BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File)/],
  [/./, /^\s*\{\s*"(format_)?version": ?"?[\d.]+"?,\s*"terraform_version"/],
  [/(^|\/)[^.]*$|\.(ya?ml|conf(ig)?)$/, /^kind: Config\r?$/m, /^ +(client-key-data|token|password): ["']?[\w+/]/m],
  [/\.ya?ml$/, /^kind: Secret\r?$/m, /^(data|stringData):\r?\n +[\w.-]+: ["']?(?!ENC\[)[\w+/]/m],
  [
    /\.json$/,
    /^\s*\{/,
    /^ {0,4}"kind": ?"Secret"|^\{[^{]*"kind":"Secret"/m,
    /"(data|stringData)": ?\{\s*"[\w.-]+": ?"[\w+/]/,
  ],
  // The logins of Google and Docker, and the keys of WireGuard.
  [/\.json$/, /^\s*\{[^{]*"type": ?"(service_account|authorized_user)"/, /"(private_key|refresh_token)": ?"[^"]{60}/],
  [/\.json$/, /^\s*\{\s*"auths": ?\{/, /"auth": ?"\w/],
  [/\.conf$/, /^\[Interface\]/m, /^PrivateKey ?= ?[\w+/]{43}=/m],
];
const KIND_CHECKED_BYTES = 64 * 1024;
/** Chunks are searched with this much of the one before, which is more than the longest secret. */
const OVERLAP_BYTES = 32 * 1024;

/** Changes whenever a file could be judged differently, so that a verdict that was cached is not used again. */
export function secretRulesDigest(finder: SecretFinder): string {
  return hashOf([finder.digest, SECRET_NAME, TEMPLATE_NAME, SECRET_KINDS].join()).slice(0, 8);
}

export function hasSecretName(path: string): boolean {
  return SECRET_NAME_PIECE.test(path) && SECRET_NAME.test(path) && !TEMPLATE_NAME.test(`/${path}`);
}

/** Whether a file holds a secret of a known format, or one of the finder's values. */
export function hasSecretContent(path: string, content: Buffer, finder = new SecretFinder()): boolean {
  return findSecretContent(path, content, finder) !== undefined;
}

/** Names a secret in a file, or in the files that it is an archive of. */
export function findSecretContent(path: string, content: Buffer, finder: SecretFinder): string | undefined {
  const inner = filesInside(path, content).filter((file) => file.content.length > 0);
  for (const file of [{ path, content }, ...inner]) {
    const found = isOfSecretKind(file.path, file.content) ? "a file of secrets" : finder.findSure(file.content)?.name;
    if (found) return found;
  }
  return inner.find((file) => hasSecretName(file.path))?.path;
}

/** Like `hasSecretContent`, for a file of any size. Call the result with each of the file's chunks, in order. */
export function secretCheck(path: string, finder: SecretFinder): (chunk: Buffer) => boolean {
  let before: Buffer | undefined;
  return (chunk) => {
    const seam = before && Buffer.concat([before.subarray(-OVERLAP_BYTES), chunk.subarray(0, OVERLAP_BYTES)]);
    before = chunk;
    return seam ? Boolean(finder.findSure(seam) ?? finder.findSure(chunk)) : hasSecretContent(path, chunk, finder);
  };
}

/** Whether a file is a secret as a whole, such as a key. Any other that is withheld is work with a secret in it. */
export function isOfSecretKind(path: string, content: Buffer): boolean {
  const start = content.toString("latin1", 0, KIND_CHECKED_BYTES);
  return SECRET_KINDS.some(
    ([name, ...patterns]) => name.test(path) && patterns.every((pattern) => pattern.test(start)),
  );
}
