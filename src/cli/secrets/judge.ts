// Judges by a setting's name and value whether it is a secret, and how sure that is.

/**
 * How far a secret value is pursued.
 * - `sure`: it is redacted wherever it occurs, and a file that holds it is withheld.
 * - `likely`: it is redacted wherever it occurs.
 * - `short`: it could be an ordinary word, so it is redacted only right after its name.
 */
export type Certainty = "sure" | "likely" | "short";

/** A `related` name, such as `STRIPE_KEY` or `AUTH_STRATEGY`, may be a secret's, so the value decides. */
export type NameKind = "secret" | "related" | "plain" | "unknown";

const oneOf = (words: string): RegExp => new RegExp(`^(${words.trim().split(/\s+/).join("|")})$`, "i");

const SECRET_WORD = oneOf(String.raw`
  \w*(password|passwd|passphrase|secret|token|apikey|credential)s? pass pw pwd auth authorization salt pepper
  cookie pat pin`);
const SECRET_KEY = /(api|secret|private|access|signing|encryption|master|app|client|license).?keys?/i;
/** A name that ends in one of these words describes a secret, such as `TOKEN_URL`, or has nothing to do with one. */
const PLAIN_WORD = oneOf(`
  names? id ids arn host hostname hosts domain url urls uri endpoint origins? address addr server port region zone
  location bucket path dir file folder sock socket home user username login email from env environment mode level type
  kind version model provider method algorithm scopes? issuer audience header prefix format title description label
  namespace cluster context project db database schema table queue topic image tag branch sha commit ttl expiry timeout
  length limit enabled helper command options opts flags locale timezone tz lineage`);
/** Words at the end of a name that do not say what it holds. */
const SUFFIX = oneOf(String.raw`\d+ prod production live staging dev test old new base base64 b64 data value`);
const NOT_SECRET =
  /^(OLD)?PWD$|^GPG_KEYS?$|^GIT_CONFIG_KEY|^npm_package_|max.*tokens|(public|publishable|anon|site|cache|partition|sort|index|range|route).?key/i;

const ORDINARY_WORD = oneOf(`
  true false yes no on off null none nil undefined default enabled disabled required optional auto debug
  development production staging testing test local localhost example sample dummy fake mock todo unset unused empty
  password passwd pass secret token key admin root user guest postgres postgresql mysql mariadb mongo mongodb redis
  rabbitmq minioadmin elastic docker bearer basic oauth2? change.?me change.?it placeholder not.?(set|needed|used)
  assistant thinking signature content message messages system summary tool_use tool_result version timestamp`);
/** A reference to a secret that is kept elsewhere, or a blank for the user to fill in. */
const STAND_IN =
  /^(\$([A-Z_]+|[a-z_]+)$|\$[{(]|\{\{|<.*>$|%\w+%$|ENC\[|op:\/\/|(process\.env|os\.environ|var)\b\W|(your|replace|insert)[-_ ]|(?<same>.)\k<same>*$)|REDACTED/;
const MADE_UP = /(^|[-_ .])(dev|test|local|dummy|fake|example|sample|mock|change|insecure)([-_ .]|$)/i;
/** Paths, addresses, e-mail addresses, dates and versions. */
const LOCATION =
  /^([~.]*\/[\w./@-]*|[a-z][\w+.:-]*:\/\/\S*|arn:\S+|([\w.+-]+@)?([a-z0-9-]+\.)+[a-z]{2,6}(:\d+)?|[v^~]?\d+[.:-][\d.:TZ+-]+)$/;
const MISTAKEN_FOR_LOCATION = /^(\/[^/.]+|[a-z0-9-]+(\.[a-z0-9-]+)+)$/i;
/** A name such as `app_settings_v2`. */
const SLUG = /^[a-z]+([-_:][a-z]+)*[-_:]v?\d{1,2}$/i;
/** A UUID, a commit or a blockchain address. These look generated, and are mostly public. */
export const IDENTIFIER = /^([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(0x)?[0-9a-f]{40})$/i;

export function kindOfName(name: string): NameKind {
  if (NOT_SECRET.test(name)) return "plain";
  const words = name.split(/[^A-Za-z0-9]+|(?<=[a-z])(?=[A-Z])/).filter(Boolean);
  while (words.length > 1 && SUFFIX.test(words.at(-1) ?? "")) words.pop();
  if (PLAIN_WORD.test(words.at(-1) ?? "")) return "plain";
  if (SECRET_WORD.test(words.at(-1) ?? "") || SECRET_KEY.test(name)) return "secret";
  // Bundlers build the variables with these prefixes into the page, where anyone can read them.
  if (words.includes("PUBLIC") || /^(VITE|REACT_APP|GATSBY)_(?!.*KEY)/.test(name)) return "plain";
  // opencode's login calls its two tokens just that.
  if (name === "access" || name === "refresh") return "related";
  return words.some((word) => SECRET_WORD.test(word) || /^keys?$/i.test(word)) ? "related" : "unknown";
}

/** Whether a text looks generated: it is long, and keeps changing between digits, capitals and small letters. */
export function isRandom(text: string): boolean {
  const changes = text.match(/\d[a-zA-Z]|[a-zA-Z]\d|[a-z][A-Z]/g)?.length ?? 0;
  return text.length >= 16 && changes >= Math.max(3, text.length / (/\d/.test(text) ? 7 : 4));
}

/** Stricter than `isRandom`, for text that may be code: `config.oauth2ClientId` also changes case often, but has words. */
export function isGenerated(text: string): boolean {
  const words = text.match(/[A-Z._ ][a-z]{4}/g)?.length ?? 0;
  return isRandom(text) && /\d/.test(text) && !isOrdinary(text) && words < text.length / 12;
}

/** Whether a value is no secret, whatever its name. */
export function isOrdinary(value: string): boolean {
  return ORDINARY_WORD.test(value) || STAND_IN.test(value) || (LOCATION.test(value) && !isRandom(value));
}

/** How sure it is that a value is a secret. Undefined if it is none. */
export function certaintyOf(value: string, kind: NameKind): Certainty | undefined {
  if (kind === "plain" || value.length < 4) return undefined;
  // Under a password's name, what looks like a host or a path may still be the password.
  if (isOrdinary(value)) return kind === "secret" && MISTAKEN_FOR_LOCATION.test(value) ? "short" : undefined;
  const isNumber = /^\d+$/.test(value);
  const isWords = /^[A-Z]?[a-z_. -]+$/.test(value);
  if (kind !== "secret") {
    const isRelated = kind === "related";
    if (isNumber || isWords) return isWords && value.length >= 20 ? "likely" : undefined;
    if (isRandom(value) && (isRelated || (value.length >= 20 && !IDENTIFIER.test(value)))) return "sure";
    if (isRelated && value.length >= 12 && /\d/.test(value) && !/[\s/.]/.test(value) && !SLUG.test(value))
      return "sure";
    // A short value with dots or dashes is more likely a name, such as `us-east-1`.
    const isPasswordLike = isRelated || (/\d/.test(value) && !/[\s.,:_-]/.test(value));
    return value.length >= (isPasswordLike ? 8 : 12) ? "likely" : undefined;
  }
  if (isNumber) return value.length >= 8 ? "likely" : "short";
  if (value.length < (isWords ? 8 : 6)) return "short";
  const isGuessable = isWords ? value.length < 16 || MADE_UP.test(value) : value.length < 8 || isStockPassword(value);
  return isGuessable ? "likely" : "sure";
}

/** Whether a password is one like `password123` or `dev-secret-1`, which a project's tests and defaults have too. */
function isStockPassword(value: string): boolean {
  const words = value.replace(/\d{0,4}!?$/, "").split(/[-_.]/);
  return words.every((word) => word === "" || ORDINARY_WORD.test(word) || MADE_UP.test(word));
}
