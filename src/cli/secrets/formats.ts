// The one list of secret formats. Redaction replaces them in text, and a workspace withholds the files that hold them.
import { isGenerated, isOrdinary, isRandom } from "./judge.js";

export interface SecretFormat {
  /** What the placeholder calls it. */
  name: string;
  /** The texts that a match can start with, each of at least three characters. `pattern` is tried only at these. */
  starts: string[];
  /** Is sticky, and matches in raw JSON too. Its first group, if it has one, is text before the secret, which is kept. */
  pattern: RegExp;
  /** Whether a match is a secret at all. */
  accepts?: (secret: string) => boolean;
  /**
   * Whether a match is sure enough to withhold a file. Redacting an example costs little, but withholding a source file
   * for one loses work. `after` is the text that follows the match.
   */
  withholds: (secret: string, after: string) => boolean;
}

type Options = Partial<Pick<SecretFormat, "accepts" | "withholds">> & { ignoresCase?: boolean };

const isNoExample = (secret: string): boolean => !/EXAMPLE|x{12}|X{12}|0{16}|[-_]your[-_]/.test(secret);

function format(name: string, starts: string, pattern: string, { ignoresCase, ...checks }: Options = {}): SecretFormat {
  const flags = ignoresCase ? "yi" : "y";
  return { name, starts: starts.split(" "), pattern: new RegExp(pattern, flags), withholds: isNoExample, ...checks };
}

/** The words as they are, in capitals, and with a capital first. */
const inEachCase = (words: string): string =>
  [words, words.toUpperCase(), words.replace(/\b\w/g, (letter) => letter.toUpperCase())].join(" ");

const { raw } = String;
/** Comes before a short prefix, which could also occur by chance inside a word or inside base64. */
const WORD_START = raw`(?:(?<![A-Za-z0-9+])|(?<=\\[nrt]|%[0-9A-F]{2}))`;
const QUOTE = raw`(?:\\*["'])?`;
/** One character of a private key's text. The key may be split over several strings, as in source code or a patch. */
const IN_KEY = raw`(?:[^"\\]|\\[^]|"[\s,+]{1,40}")`;
const KEY_LINE = "[A-Za-z0-9+/=]{40}";
const PRIVATE_KEY =
  `-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?=${IN_KEY}{0,200}?${KEY_LINE})` +
  `(?:${IN_KEY}{0,20000}?-----END [A-Z0-9 ]*-----|${IN_KEY}{0,200}?(?:${IN_KEY}{0,24}?${KEY_LINE}[A-Za-z0-9+/=]*)+)`;
/** The end of a name that says "secret". A key or a token that only finds a page or a record is none. */
const SECRET_SETTING = raw`(?:passw(?:or)?d|secret|(?<!(?:page|next|continuation|sync)[_-]?)token|(?<=(?:api|secret|private|access|signing|encryption|master)[_-]?|[?&])key|(?<=[?&]|amz-|goog-)sig(?:nature)?(?==)|cookie(?=:))`;
/** What stands between a name and its value: a sign, a tag's end, a flag's or SQL's space, or a cookie's name. */
const BEFORE_VALUE = raw`(?:(?<=cookie): [\w.-]+=|${QUOTE} {0,20}(?:=>|:=|[=:>]) {0,20}${QUOTE}|(?<=--[\w-]{1,30}) ${QUOTE}| ')`;
const never = (): boolean => false;
const hasLettersAndDigits = (text: string): boolean => /\d/.test(text) && /[a-z]/i.test(text) && !isOrdinary(text);

export const FORMATS: SecretFormat[] = [
  format("private key", "-----BEGIN", PRIVATE_KEY, { withholds: () => true }),
  format("age key", "AGE-", "AGE-SECRET-KEY-1[A-Z0-9]{58}"),
  // A token, an admin token or a share's secret. Whoever is shown one checkpoint could use it to read the others.
  format("Cairn token", "cairn_", "cairn_[a-z0-9]{1,10}_[a-z0-9]{32,64}"),
  format("Anthropic key", "sk-ant-", raw`sk-ant-[\w-]{32,255}`),
  format("OpenAI key", "sk-", raw`sk-(?:proj|svcacct|admin)-[\w-]{32,255}|${WORD_START}sk-[A-Za-z0-9]{32,255}`),
  format("OpenRouter key", "sk-or-", "sk-or-v1-[a-f0-9]{64}"),
  format("Groq key", "gsk_", "gsk_[A-Za-z0-9]{48,64}"),
  format("xAI key", "xai-", "xai-[A-Za-z0-9]{64,100}"),
  format("Perplexity key", "pplx-", "pplx-[A-Za-z0-9]{48}"),
  format("Replicate token", "r8_", `${WORD_START}r8_[A-Za-z0-9]{37}`),
  format("Hugging Face token", "hf_", `${WORD_START}hf_[A-Za-z0-9]{34,40}`),
  format("LangSmith key", "lsv2_", "lsv2_(?:pt|sk)_[a-f0-9]{32}_[a-f0-9]{10}"),
  format("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", raw`gh._[A-Za-z0-9]{36,255}|github_pat_\w{50,255}`),
  format("GitLab token", "glpat- gldt- glrt- glptt-", raw`gl\w+?-[\w-]{20,255}(?:\.\w{2}\.\w{9})?`),
  format("npm token", "npm_", "npm_[A-Za-z0-9]{36}"),
  format("PyPI token", "pypi-", raw`pypi-AgE[\w-]{50,1024}`),
  format("RubyGems key", "rubygems_", "rubygems_[a-f0-9]{48}"),
  format("Docker token", "dckr_", raw`dckr_[po]at_[\w-]{27,64}`),
  format("Slack token", "xox xapp-", raw`(?:xox[abeoprs]|xapp)-\d[A-Za-z0-9-]{9,255}`),
  format("Slack webhook", "hooks.slack", raw`(hooks\.slack\.com/services/)[A-Za-z0-9/]{20,255}`),
  format("Discord webhook", "discord", raw`(discord(?:app)?\.com/api/webhooks/\d+/)[\w-]{60,100}`),
  format("Stripe key", "sk_ rk_ whsec_", "[sr]k_(?:live|test)_[A-Za-z0-9]{20,255}|whsec_[A-Za-z0-9+/]{32,100}"),
  format("SendGrid key", "SG.", raw`SG\.[\w-]{22}\.[\w-]{43}`),
  format("Shopify token", "shp", "shp(?:at|ca|pa|ss)_[A-Za-z0-9]{32,64}"),
  format("Linear key", "lin_", "lin_(?:api|oauth)_[A-Za-z0-9]{32,128}"),
  format("Notion token", "ntn_", "ntn_[A-Za-z0-9]{40,60}"),
  format("Atlassian token", "ATATT3", raw`${WORD_START}ATATT3[\w=-]{100,255}`),
  format("DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", "do._v1_[a-f0-9]{64}"),
  format("Databricks token", "dapi", `${WORD_START}dapi[a-f0-9]{32}`),
  format("Supabase key", "sbp_ sb_secret_", raw`sbp_[a-f0-9]{40}|sb_secret_[\w-]{24,64}`),
  format("Sentry token", "sntry", raw`sntry[su]_[\w+/=]{60,400}`),
  format("Vault token", "hvs. hvb.", raw`hv.\.[\w-]{24,400}`, { accepts: isRandom }),
  format("1Password token", "ops_eyJ", raw`ops_eyJ[\w+/=-]{100,4096}`),
  format("Tavily key", "tvly-", raw`tvly-[\w-]{32,64}`),
  format("NVIDIA key", "nvapi-", raw`nvapi-[\w-]{60,100}`),
  format("Doppler token", "dp.", raw`dp\.(?:st|pt|sa|ct)\.(?:[\w-]{2,35}\.)?[A-Za-z0-9]{40,44}`),
  format("Grafana token", "glsa_", raw`glsa_\w{40,64}`),
  format("Pulumi token", "pul-", "pul-[a-f0-9]{40}"),
  format("Tailscale key", "tskey-", raw`tskey-[a-z]+-[\w-]{30,100}`),
  format("Terraform token", ".atlasv1.", raw`(\.atlasv1\.)[\w=-]{60,100}`),
  format("Telegram token", ":AA", raw`(?<=\d{8})(:)AA[\w-]{33}(?![\w-])`),
  // Kubernetes and CI settings keep a whole key file in base64. This is "-----BEGIN" in that form.
  format("private key", "LS0tLS1CRUdJTi", "LS0tLS1CRUdJTi[A-Za-z0-9+/]{40,20000}=*", {
    accepts: (secret) => Buffer.from(secret.slice(0, 60), "base64").includes("PRIVATE KEY"),
  }),
  format("Azure storage key", "AccountKey=", "(AccountKey=)[A-Za-z0-9+/]{86}==", {
    // This key is the public one of Azure's local emulator.
    withholds: (secret) => !secret.startsWith("Eby8vdM02xNOcqFl"),
  }),
  format("Google key", "AIza", raw`${WORD_START}AIza[\w-]{35}(?![\w+/-])`),
  format("Google token", "GOCSPX- ya29.", raw`GOCSPX-[\w-]{28}|ya29\.[\w.-]{50,2048}`),
  format("AWS key id", "AKIA ASIA", `${WORD_START}A.IA[A-Z0-9]{16}(?![A-Za-z0-9+])`),
  format(
    "AWS secret key",
    "secret_access_key SECRET_ACCESS_KEY secretAccessKey SecretAccessKey",
    raw`(\w+${QUOTE} *[=:] *${QUOTE})[A-Za-z0-9+/]{40}(?!\w)`,
    { withholds: (secret) => isNoExample(secret) && /[\d+/]/.test(secret) },
  ),
  format("JWT", "eyJ", raw`${WORD_START}eyJ[\w-]{10,4096}\.eyJ[\w-]{10,16384}\.[\w-]{10,4096}`, {
    withholds: isLiveJwt,
  }),
  format("password in a URL", "://", raw`(://[^\s"\\/:@]{0,128}:)[^\s"\\/]{1,256}(?=@[\w[])`, {
    accepts: (secret) => !/^[$<{%*[]/.test(secret) || /^%[0-9A-F]{2}/.test(secret),
    withholds: (secret, after) => isRandom(secret) && !/^@(localhost|127\.|[\w.-]*example\.)/.test(after),
  }),
  format("token in a URL", "://", raw`(://)[\w-]{20,256}(?=@\w)`, { accepts: isRandom, withholds: never }),
  format(
    "authorization header",
    "Bearer bearer Basic token Token",
    raw`((?:[Bb]earer|(?<=ion${QUOTE}: ?${QUOTE})(?:Basic|[Tt]oken)) )[\w.~+/=-]{16,4096}`,
    {
      accepts: hasLettersAndDigits,
      withholds: never,
    },
  ),
  // This finds the secrets of files that this machine never read, such as a `.env` that the agent printed over SSH.
  format(
    "secret variable",
    "PASSWORD= PASSWD= _PASS= SECRET= TOKEN= _KEY= _KEY_BASE=",
    raw`([A-Z_]+=${QUOTE})(?![\w.]*\()[^\s"'\x60\\;,()]{8,4096}`,
    { accepts: hasLettersAndDigits, withholds: never },
  ),
  // The same for YAML, JSON, XML, code, headers, flags and URLs. There `token: other` is ordinary text, so the value must
  // look generated.
  format(
    "secret setting",
    inEachCase("password passwd secret token key sig= signature= cookie:"),
    raw`(${SECRET_SETTING}${BEFORE_VALUE})[\w+/~!@#$%^*-][\w+/~!@#$%^*.=-]{15,4095}(?![\w(])`,
    { accepts: isGenerated, withholds: never, ignoresCase: true },
  ),
  format("password of curl", "curl", raw`(curl [^\n|;]{0,500}?(?:-u|--user) ${QUOTE}[\w.@-]+:)[^\s"'\\]{8,256}`, {
    accepts: hasLettersAndDigits,
    withholds: never,
  }),
];

/** Tests and docs are full of JWTs that have expired, have no usual claim, or are the sample for subject 1234567890. */
function isLiveJwt(token: string): boolean {
  const claims = Buffer.from(token.split(".")[1] ?? "", "base64url").toString();
  const expiry = Number(/"exp": ?(\d+)/.exec(claims)?.[1] ?? Number.POSITIVE_INFINITY);
  return expiry * 1000 > Date.now() && /"(exp|iat|iss|sub)"/.test(claims) && !claims.includes('"1234567890"');
}
