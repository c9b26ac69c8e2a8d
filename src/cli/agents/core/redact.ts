const MARK = "[REDACTED]";
/**
 * A prefix that is not in the middle of a run of base64, though it may follow an escaped line break. Looking behind
 * only after the prefix is many times faster than doing so at every character.
 */
const starting = (prefix: string): string => String.raw`${prefix}(?:(?<![A-Za-z0-9+/]${prefix})|(?<=\\[nrt]${prefix}))`;

/**
 * No match holds a quote that is not escaped, or half an escape, so JSON that parsed before still does. What a group
 * captures, at the start of a match, is kept.
 */
const FORMATS = [
  String.raw`-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:(?:[^"\\]|\\[^u]|\\u....){0,20000}?-----END [A-Z ]*-----|(?:[A-Za-z0-9+/=]|\\[nr]){40,20000})`,
  String.raw`gh[pousr]_[A-Za-z0-9]{36,255}|github_pat_\w{50,255}|glpat-[\w-]{20,255}|npm_[A-Za-z0-9]{36}`,
  String.raw`sk-(?:ant|proj|svcacct|admin)-[\w-]{32,255}|${starting("sk-")}[A-Za-z0-9]{40,255}|hf_[A-Za-z0-9]{34}`,
  String.raw`xox[abeprs]-[A-Za-z0-9-]{10,255}|(hooks\.slack\.com/services/)[A-Za-z0-9/]{20,255}`,
  String.raw`[sr]k_live_[A-Za-z0-9]{20,255}|SG\.[\w-]{22}\.[\w-]{43}|shp(?:at|ca|pa|ss)_[a-f0-9]{32}|pypi-AgE[\w-]{50,1024}`,
  String.raw`${starting("A[KS]IA")}[A-Z0-9]{16}(?![A-Za-z0-9+/])|${starting("AIza")}[\w-]{35}(?![\w+/-])`,
  String.raw`((?:secret_access_key|SECRET_ACCESS_KEY|[sS]ecretAccessKey)(?:\\?"|')? ?[=:] ?(?:\\?"|')?)[A-Za-z0-9+/]{40}`,
  String.raw`${starting("eyJ")}[\w-]{10,4096}\.eyJ[\w-]{10,16384}\.[\w-]{10,4096}`,
  String.raw`cairn_(?<!\\u...cairn_)[a-z0-9]{1,10}_[a-z0-9]{32,64}`,
  // The password of a URL.
  String.raw`(://[^\s"\\/:@]{0,128}:)[^\s"\\/@]{1,256}(?=@)`,
];
/** A thinking block's signature and an image's data may look like anything, and must not change. */
const OPAQUE = String.raw`"signature": ?"[\w+/=-]*"|"data": ?"[A-Za-z0-9+/=]{100}[A-Za-z0-9+/=]*"`;
const SECRET = new RegExp(`(${OPAQUE})|${FORMATS.join("|")}`, "g");

/** Replaces the secrets of known formats. */
export function redactText(text: string): string {
  return text.replace(SECRET, (_match, opaque: string | undefined, ...rest: (string | number | undefined)[]) => {
    if (opaque) return opaque;
    const kept = rest.slice(0, -2).join("");
    if (kept) return `${kept}${MARK}`;
    const offset = Number(rest.at(-2));
    let backslashes = 0;
    while (text[offset - backslashes - 1] === "\\") backslashes++;
    // The match's first letter completes an escape, as the n of `\npm_…` does.
    return backslashes % 2 === 1 ? `${text[offset]}${MARK}` : MARK;
  });
}

/** Every other byte stays as it is, valid UTF-8 or not. */
export function redactBytes(bytes: Buffer): Buffer {
  return Buffer.from(redactText(bytes.toString("latin1")), "latin1");
}
