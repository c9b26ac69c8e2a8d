const PLACEHOLDER = "[REDACTED]";
/**
 * A pattern for a short prefix that could also occur by chance inside base64. It matches only if no base64 character
 * comes before it, or if that character ends an escape such as `\n`. The look-behind is placed after the prefix,
 * because that is many times faster than trying it at every character.
 */
const notInsideBase64 = (prefix: string): string =>
  String.raw`${prefix}(?:(?<![A-Za-z0-9+/]${prefix})|(?<=\\[nrt]${prefix}))`;

/**
 * The formats of secrets. They are matched in raw JSON, so no match may include an unescaped quote or half of an
 * escape: JSON that parsed before redaction must still parse. A capture group at the start of a pattern is text that is
 * kept.
 */
const FORMATS = [
  String.raw`-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:(?:[^"\\]|\\[^u]|\\u....){0,20000}?-----END [A-Z ]*-----|(?:[A-Za-z0-9+/=]|\\[nr]){40,20000})`,
  String.raw`gh[pousr]_[A-Za-z0-9]{36,255}|github_pat_\w{50,255}|glpat-[\w-]{20,255}|npm_[A-Za-z0-9]{36}`,
  String.raw`sk-(?:ant|proj|svcacct|admin)-[\w-]{32,255}|${notInsideBase64("sk-")}[A-Za-z0-9]{40,255}|hf_[A-Za-z0-9]{34}`,
  String.raw`xox[abeprs]-[A-Za-z0-9-]{10,255}|(hooks\.slack\.com/services/)[A-Za-z0-9/]{20,255}`,
  String.raw`[sr]k_live_[A-Za-z0-9]{20,255}|SG\.[\w-]{22}\.[\w-]{43}|shp(?:at|ca|pa|ss)_[a-f0-9]{32}|pypi-AgE[\w-]{50,1024}`,
  String.raw`${notInsideBase64("A[KS]IA")}[A-Z0-9]{16}(?![A-Za-z0-9+/])|${notInsideBase64("AIza")}[\w-]{35}(?![\w+/-])`,
  String.raw`((?:secret_access_key|SECRET_ACCESS_KEY|[sS]ecretAccessKey)(?:\\?"|')? ?[=:] ?(?:\\?"|')?)[A-Za-z0-9+/]{40}`,
  String.raw`${notInsideBase64("eyJ")}[\w-]{10,4096}\.eyJ[\w-]{10,16384}\.[\w-]{10,4096}`,
  String.raw`cairn_(?<!\\u...cairn_)[a-z0-9]{1,10}_[a-z0-9]{32,64}`,
  // The password of a URL.
  String.raw`(://[^\s"\\/:@]{0,128}:)[^\s"\\/@]{1,256}(?=@)`,
];
/**
 * Matches a thinking block's signature and an image's data, which are left as they are. They can look like a secret by
 * chance, and the model's API would refuse them if they changed.
 */
const NEVER_REDACTED = String.raw`"signature": ?"[\w+/=-]*"|"data": ?"[A-Za-z0-9+/=]{100}[A-Za-z0-9+/=]*"`;
const SECRET = new RegExp(`(${NEVER_REDACTED})|${FORMATS.join("|")}`, "g");

/** Replaces the secrets of known formats. */
export function redactText(text: string): string {
  return text.replace(SECRET, (_match, exempt: string | undefined, ...rest: (string | number | undefined)[]) => {
    if (exempt) return exempt;
    const kept = rest.slice(0, -2).join("");
    if (kept) return `${kept}${PLACEHOLDER}`;
    const offset = Number(rest.at(-2));
    let backslashes = 0;
    while (text[offset - backslashes - 1] === "\\") backslashes++;
    // After an odd number of backslashes, the match's first letter belongs to an escape, like the n of `\npm_…`. That
    // letter is kept, so that the JSON stays valid.
    return backslashes % 2 === 1 ? `${text[offset]}${PLACEHOLDER}` : PLACEHOLDER;
  });
}

/**
 * Like `redactText`, for bytes. Latin-1 maps each byte to one character, so all other bytes stay exact, even if they
 * are not valid UTF-8.
 */
export function redactBytes(bytes: Buffer): Buffer {
  return Buffer.from(redactText(bytes.toString("latin1")), "latin1");
}
