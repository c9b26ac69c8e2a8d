// Finds the files that secret values are read from. Ignore rules do not count here: a `.env` is usually ignored.
import type { Dirent } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import {
  claudeConfigFolder,
  codexFolder,
  geminiFolder,
  opencodeConfigFolder,
  opencodeDataFolder,
} from "../base/agent-folders.js";
import { configPath } from "../base/config.js";
import { entriesOf } from "../base/folder-entries.js";
import { isHomeOrAbove } from "../base/home.js";
import { hasSecretName } from "./files.js";

const HOME_FILES = `
  .env .envrc .netrc .npmrc .yarnrc.yml .pypirc .pgpass .my.cnf .git-credentials .vault-token .terraformrc .s3cfg .secrets
  .aws/credentials .docker/config.json .kube/config .cargo/credentials.toml .gem/credentials
  .config/gh/hosts.yml .config/gcloud/application_default_credentials.json .terraform.d/credentials.tfrc.json
  .cache/huggingface/token .ssh/id_rsa .ssh/id_ecdsa .ssh/id_ed25519
  .m2/settings.xml .gradle/gradle.properties .config/rclone/rclone.conf .config/.wrangler/config/default.toml
  .composer/auth.json .databrickscfg .sentryclirc .bashrc .zshrc .profile .bash_profile .zshenv`;
/** Files that hold a secret often, but not always. They are read for values, and their content decides the rest. */
const MAY_HOLD_SECRETS =
  /\.(pem|key|npmrc|yarnrc\.yml)$|(^|\/)(settings\.local|local\.settings|\.mcp)\.json$|\/secrets\/[\w-]+$/;
/**
 * Settings that are source in one project, and hold a live secret in another. Only a generated value under a secret's
 * name counts in these, so that `"password": "Your password"` in a translation withholds nothing.
 */
const MAY_HOLD_GENERATED =
  /(^|\/)(\.?([\w.-]+[._-])?(token|secrets?|secret[_-]?key|api[_-]?keys?|passwords?|creds|credentials|auth|accessKeys)(\.(txt|json|ya?ml|toml|ini|xml|csv))?|secrets\.(py|js|sh)|local_settings\.py|database\.yml|appsettings(\.\w+)?\.json|(key|keystore|gradle|local)\.properties|\.sentryclirc|secrets\/[\w.-]+)$/i;
const MADE_UP_FOLDER = /(^|\/)(tests?|spec|fixtures?|testdata|mocks?|__\w+__|examples?|docs)\//;
/** Folders of dependencies and caches, which are large and hold no secret of the user's. */
const NOT_SEARCHED = /^(\.git|node_modules|vendor|target|\.?venv|site-packages|__pycache__|\.(next|cache|gradle|tox))$/;
/** A search goes level by level, and stops after this many files and folders. */
const MOST_ENTRIES = 20_000;

/** Whether a file is there to hold secrets, so that a password of any shape in it counts. */
export const isForSecrets = (path: string): boolean => hasSecretName(path) || MAY_HOLD_SECRETS.test(path);

export const isSecretSource = (path: string): boolean =>
  isForSecrets(path) || (MAY_HOLD_GENERATED.test(path) && !MADE_UP_FOLDER.test(path));

/** The places where tools keep the user's credentials. Most of them will not exist. */
export function homeSources(): string[] {
  const { KUBECONFIG = "", GOOGLE_APPLICATION_CREDENTIALS, AWS_SHARED_CREDENTIALS_FILE } = process.env;
  const inside = (folder: string, ...names: string[]): string[] => names.map((name) => join(folder, name));
  return [
    configPath(),
    ...inside(claudeConfigFolder(), ".credentials.json", "settings.json"),
    ...inside(codexFolder(), "auth.json", ".credentials.json", ".env", "config.toml"),
    ...inside(geminiFolder(), "oauth_creds.json", "mcp-oauth-tokens.json", ".env", "settings.json"),
    ...inside(opencodeDataFolder(), "auth.json", "mcp-auth.json"),
    ...inside(opencodeConfigFolder(), "opencode.json", "opencode.jsonc"),
    ...inside(homedir(), ...HOME_FILES.trim().split(/\s+/)),
    ...[...KUBECONFIG.split(":"), GOOGLE_APPLICATION_CREDENTIALS, AWS_SHARED_CREDENTIALS_FILE].flatMap(
      (path) => path || [],
    ),
  ];
}

/** The secret files in a folder and below it, and those that lie directly in the folders above it, up to the home folder. */
export function sourcesAround(folder: string): string[] {
  const found: string[] = [];
  const folders = [folder];
  const depthIsLimited = isHomeOrAbove(folder);
  let entries = 0;
  for (const parent of folders) {
    const { count, sources, subfolders } = searchLevel(folder, parent);
    for (const path of sources) found.push(path);
    for (const path of depthIsLimited ? [] : subfolders) folders.push(path);
    entries += count;
    if (entries > MOST_ENTRIES) break;
  }
  for (let above = dirname(folder); !isHomeOrAbove(above); above = dirname(above))
    found.push(...[".env", ".env.local", ".envrc"].map((name) => join(above, name)));
  return found;
}

/** What the search of `top` finds directly in one of its folders. */
interface Level {
  top: string;
  count: number;
  sources: string[];
  subfolders: string[];
}

/** Testing thousands of names takes long, so a level is kept for as long as its folder's entries are. */
const levels = new WeakMap<readonly Dirent[], Level>();

function searchLevel(top: string, folder: string): Level {
  const entries = entriesOf(folder);
  const known = levels.get(entries);
  if (known?.top === top) return known;
  const level: Level = { top, count: entries.length, sources: [], subfolders: [] };
  for (const entry of entries) {
    const path = `${folder}/${entry.name}`;
    if (entry.isDirectory()) {
      if (!NOT_SEARCHED.test(entry.name)) level.subfolders.push(path);
    } else if (isSecretSource(path.slice(top.length))) level.sources.push(path);
  }
  levels.set(entries, level);
  return level;
}
