// Finds the secret values in settings: dotenv, shell, INI, YAML, TOML, Terraform and JSON files, and the environment.
import { basename } from "node:path";
import { isRecord } from "../base/files.js";
import { type Certainty, certaintyOf, IDENTIFIER, isGenerated, isRandom, kindOfName, type NameKind } from "./judge.js";

export interface SecretValue {
  value: string;
  /** The name of the setting. It is empty if the value stands alone, as in a key file. */
  name: string;
  certainty: Certainty;
}

export interface HeldSecret extends SecretValue {
  /** What the placeholder calls it, such as `DB_PASSWORD from .env`. */
  label: string;
  /** The project's file that it was read from. Absent for the environment's and the home folder's. */
  file?: string;
}

interface Setting {
  name: string;
  value: string;
  kind: NameKind;
}

const MOST_VALUES_IN_FILE = 1000;
const LONGEST_VALUE = 8192;
/** In these files a value under any name may be a secret. In others, only one under a secret's name is taken. */
const ALL_SECRET = /(^|\.)env\b|\.envrc|\.dev\.vars|\.tfvars|secrets?\b/i;
/** A name and a value, which may be quoted and may then span lines; or else a line that is only a value. */
const SETTING =
  /^[ \t#-]*(?:export |set |declare -x |(?:\/\/\S*:))?["']?([\w.-]{1,200})["']?[ \t]*(?:=|:(?!\/\/))[ \t]*("(?:[^"\\]|\\[\s\S]){0,8192}"|'[^']{0,8192}'|.*)|^[ \t-]*([^\s#[].*)/gm;
const PRIVATE_BLOCK = /-----BEGIN [A-Z0-9 ]*PRIVATE KEY[\s\S]*?(-----END [A-Z ]*-----|$)/g;
const ANY_BLOCK = /-----BEGIN [\s\S]*?(-----END [A-Z0-9 ]*-----|$)/g;

export function valuesInEnvironment(environment: NodeJS.ProcessEnv): SecretValue[] {
  const settings = Object.entries(environment).map(([name, value = ""]) => settingOf(name, value));
  return judge(settings, "", false);
}

export function valuesInFile(path: string, text: string): SecretValue[] {
  // A key's lines are redacted one by one too, because an agent may print only some of them. They withhold no file,
  // since a certificate or another key can have a line in common with it.
  const keyLines = (text.match(PRIVATE_BLOCK) ?? [])
    .flatMap((block) => block.replaceAll("\\n", "\n").match(/[A-Za-z0-9+/=]{24,}/g) ?? [])
    .map((value): SecretValue => ({ value, name: "private key", certainty: "likely" }));
  const settings = settingsIn(basename(path), text.replace(ANY_BLOCK, ""));
  const values = judge(settings, path, ALL_SECRET.test(basename(path)));
  return [...values, ...keyLines].slice(0, MOST_VALUES_IN_FILE);
}

function judge(settings: Setting[], path: string, takesUnknown: boolean): SecretValue[] {
  const plainValues = new Set(settings.filter(({ kind }) => kind === "plain").map(({ value }) => value));
  return settings.flatMap(withInnerSecrets).flatMap(({ name, value, kind }) => {
    if (value.length > LONGEST_VALUE) return [];
    const certainty = (kind !== "unknown" || takesUnknown) && certaintyOf(value, kind);
    // In a file of secrets, a generated word is redacted whatever it is called and wherever it stands, as in a URL's path.
    if (!certainty)
      return (takesUnknown ? generatedWordsIn(value) : []).map((value) => ({ name, value, certainty: "likely" }));
    // A password that is also the name of the user, the database or the project would be replaced all over the text.
    const isAlsoPlain = !isRandom(value) && (plainValues.has(value) || path.includes(value));
    return [{ name, value, certainty: isAlsoPlain ? "short" : certainty }];
  });
}

const generatedWordsIn = (text: string): string[] =>
  (text.match(/[\w-]{20,}/g) ?? []).filter((word) => isGenerated(word) && !IDENTIFIER.test(word));

/** A setting, and the secrets that lie inside its value: in a URL or connection string, in base64, or on its lines. */
function withInnerSecrets(setting: Setting): Setting[] {
  const { name, value, kind } = setting;
  const inner = [
    /:\/\/[^\s/:@]*:(?!\d+\/)(\S+)@/.exec(value)?.[1],
    /[?&](?:password|token|secret|sig|(?:api_?)?key)=([^&\s]+)/i.exec(value)?.[1],
    /;\s*(?:password|pwd|\w*key)=([^;]+)/i.exec(value)?.[1],
    /[\s.](?:password|token|secret)=([^\s;"']+)/i.exec(value)?.[1],
    /^\w+:(\S+)@tcp\(/.exec(value)?.[1],
    /:\/\/([\w-]{20,})@/.exec(value)?.[1],
    /^Bearer (\S+)$/.exec(value)?.[1],
    ...(/webhook|dsn/i.test(name) ? value.split(/[/@:]/).filter(isRandom) : []),
  ].flatMap((text) => (text ? [text, new URLSearchParams(`=${text.replaceAll("+", "%2B")}`).get("") ?? text] : []));
  const decoded = kind !== "plain" && /^[A-Za-z0-9+/]{8,}={0,2}$/.test(value) ? atobIfText(value) : undefined;
  const parts = [
    ...(decoded ? [decoded, decoded.slice(decoded.indexOf(":") + 1)] : []),
    ...(value.includes("\n") ? value.split("\n").map((line) => line.trim()) : []),
    ...(kind === "secret" && value.includes(",") ? value.split(",").filter(isRandom) : []),
    ...(value.startsWith("[") ? (value.match(/(?<=")[^",\s]+(?=")/g) ?? []) : []),
  ];
  return [
    /(^|[\s"'=,])[a-z][\w+.:-]*:\/\//i.test(value) ? { ...setting, kind: "plain" } : setting,
    ...inner.map((value): Setting => ({ name, value, kind: "secret" })),
    ...parts.filter((value) => !value.startsWith("-----")).map((value) => ({ name, value, kind })),
  ];
}

function atobIfText(base64: string): string | undefined {
  const text = Buffer.from(base64, "base64").toString("latin1").trim();
  return /^[ -~]+$/.test(text) ? text : undefined;
}

/** A name that says nothing, such as `value`, takes its kind from the setting that it is nested in. */
function settingOf(name: string, value: string, parent?: Setting): Setting {
  const kind = kindOfName(name);
  return kind === "unknown" && parent?.kind === "secret" ? { ...parent, value } : { name, value, kind };
}

function settingsIn(fileName: string, text: string): Setting[] {
  const passwords = (pattern: RegExp): Setting[] =>
    [...text.matchAll(pattern)].map(([, value = ""]) => settingOf("password", value));
  if (/netrc$/.test(fileName)) return passwords(/\bpassword\s+"?([^\s"]+)/g);
  if (/pgpass/.test(fileName)) return passwords(/^(?:[^:\n]*:){4}(.+)/gm);
  if (fileName.endsWith(".csv")) return settingsInTable(text);
  if (/^\s*</.test(text))
    return [...text.matchAll(/<([\w.-]+)[^<>]*>([^<>]+)</g)].map(([, name = "", value = ""]) =>
      settingOf(name, value.trim()),
    );
  try {
    if (/^\s*[{[]/.test(text)) return settingsInJson(JSON.parse(text));
  } catch {
    // An INI file, or JSON with comments, is read line by line.
  }
  // A file of one word, such as Rails's `master.key`, is that secret, even if it has a `=` at its end.
  if (/^\s*[^\s=:]+=*\s*$/.test(text) && !/^\s*[A-Z_]+=/.test(text))
    return [{ name: "", value: text.trim(), kind: "secret" }];

  const settings: Setting[] = [];
  let opened: Setting | undefined;
  for (const [, name, given = "", alone] of text.matchAll(SETTING)) {
    if (name === undefined) settings.push({ name: "", kind: "unknown", ...opened, value: unquote(alone ?? "") });
    else if (/^[|>[]?-?\s*$/.test(given)) opened = settingOf(name, "");
    else {
      settings.push(settingOf(name, unquote(given)));
      // Programs disagree on whether a `#` starts a comment, and an inline table holds settings of its own.
      if (/^[^"'\s]+#/.test(given)) settings.push(settingOf(name, given.slice(0, given.indexOf("#"))));
      for (const [, inner = "", value = ""] of given.matchAll(/[{,]\s*"?([\w-]+)"?\s*[=:]\s*"([^"]+)"/g))
        settings.push(settingOf(inner, value));
      opened = undefined;
    }
  }
  return settings;
}

/** Reads a table whose first row names its columns, such as the credentials that AWS's console downloads. */
function settingsInTable(text: string): Setting[] {
  const [names = [], ...rows] = text.split(/\r?\n/).map((row) => row.split(",").map(unquote));
  return rows.flatMap((row) => row.map((value, column) => settingOf(names[column] ?? "", value)));
}

function unquote(text: string): string {
  const [, quote, inner = ""] = /^(["'`])([\s\S]*)\1[,;]?\s*$/.exec(text) ?? [];
  if (quote === '"') return inner.replace(/\\(["\\$n])/g, (_, character) => (character === "n" ? "\n" : character));
  return quote ? inner : text.replace(/\s+#.*/, "").trim();
}

function settingsInJson(node: unknown, parent?: Setting): Setting[] {
  if (typeof node === "string") return [{ name: "", kind: "unknown", ...parent, value: node }];
  if (Array.isArray(node)) return node.flatMap((item) => settingsInJson(item, parent));
  if (!isRecord(node)) return [];
  // Terraform marks a secret output as `sensitive`, and keeps a generated password as a `result` beside its hash.
  const isMarked = node.sensitive === true || "bcrypt_hash" in node;
  return Object.entries(node).flatMap(([name, value]) => {
    const isSecret = isMarked && (name === "value" || name === "result");
    return settingsInJson(
      value,
      isSecret ? { name: parent?.name ?? name, value: "", kind: "secret" } : settingOf(name, "", parent),
    );
  });
}
