import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { SecretFinder } from "../../../src/cli/secrets/finder.js";
import { Redactor } from "../../../src/cli/secrets/redact.js";
import { valuesInEnvironment, valuesInFile } from "../../../src/cli/secrets/values.js";

const body = (length: number) => "aB3dE6gH9".repeat(30).slice(0, length);
const keyLines = ["-----BEGIN RSA PRIVATE KEY-----", body(64), body(64), "-----END RSA PRIVATE KEY-----"];
const key = keyLines.join("\n");
const redactorOf = (values = []) => new Redactor(new SecretFinder(values.map((one) => ({ ...one, label: one.name }))));
const withEnv = (text: string) => redactorOf(valuesInFile("/app/.env", text));
const inJson = (redactor: Redactor, text: string) => redactor.value({ text }).text;

describe("known formats", () => {
  const SECRETS = {
    "GitHub token": `ghp_${body(36)}`,
    "npm token": `npm_${body(36)}`,
    "Anthropic key": `sk-ant-api03-${body(80)}`,
    "Slack token": `xoxb-1234-${body(24)}`,
    "Google key": `AIza${body(35)}`,
    "Linear key": `lin_api_${body(40)}`,
    "AWS key id": `AKIA${body(16).toUpperCase()}`,
    JWT: `eyJ${body(20)}.eyJ${body(20)}.${body(43)}`,
    "Cairn token": `cairn_share_${"k".repeat(32)}`,
    "private key": key,
  };

  it.each(Object.entries(SECRETS))("a %s is replaced by its name, also after an escaped line break", (name, secret) => {
    expect(inJson(redactorOf(), `é\n${secret}\n`)).toBe(`é\n[REDACTED: ${name}]\n`);
  });

  it("what is around a URL's password, an AWS secret, a header and a variable is kept", () => {
    const text = (a, b, c, d) =>
      `postgres://app:${a}@db:5432/x "SecretAccessKey": "${b}" Bearer ${c} X_TOKEN=${d} http://host:80/a@b`;
    const names = ["password in a URL", "AWS secret key", "authorization header", "secret variable"];
    expect(inJson(redactorOf(), text("hunter2", body(40), body(20), body(9)))).toBe(
      text(...names.map((name) => `[REDACTED: ${name}]`)),
    );
  });

  it.each([
    "password: %",
    '"apiKey":"%"',
    "API_KEY = '%'",
    "X-Auth-Token: %",
    "Authorization: token %",
    "Cookie: session=%",
    "deploy --token %",
    "curl -s -u me:% host",
    "https://host/a?access_token=%&b=c",
    "https://host/a?X-Amz-Signature=%",
    "https://%@host/a.git",
    "Server=db;Password=%;",
    "<password>%</password>",
    "CREATE ROLE app PASSWORD '%'",
  ])("a generated value is replaced in context %#", (text) => {
    expect(inJson(redactorOf(), text.replace("%", body(24))).replace(/\[REDACTED: .*?\]/, "%")).toBe(text);
  });

  it("code, ids and page tokens stay as they are", () => {
    const text = `token: config.oauth2ClientSecretV2, secret = loadS3SecretV2Key(), key: "${body(24)}", nextPageToken: ${body(24)}`;
    expect(inJson(redactorOf(), text)).toBe(text);
  });

  it("a private key is replaced when its lines are numbered, cut short, or strings of a patch", () => {
    const numbered = keyLines.map((line, at) => `     ${at + 1}→${line}`);
    for (const shown of [numbered.join("\n"), numbered.slice(0, 3).join("\n"), keyLines.map((line) => `+${line}`)])
      expect(JSON.stringify(redactorOf().value({ shown }))).not.toContain(body(12));
  });

  it("a signature, an image, long numbers and bytes that are not UTF-8 stay exact", () => {
    const chance = `AKIA${body(16).toUpperCase()}`;
    const image = { type: "base64", media_type: "image/png", data: `${body(120)}/${chance}=` };
    const blocks = JSON.stringify([{ type: "thinking", thinking: "Hm", signature: chance }, image]);
    const bytes = (secret) =>
      Buffer.from(`{"id": 9007199254740993, "a":${blocks}, "b":"${secret}"}\n\xff\xc3\0`, "latin1");
    expect(redactorOf().bytes(bytes(chance))).toEqual(bytes("[REDACTED: AWS key id]"));
  });

  it("encrypted thinking and images of OpenAI's and Google's stay exact, and a key under such a name does not", () => {
    const chance = `AKIA${body(16).toUpperCase()}`;
    const data = `${body(100)}${body(100)}/${chance}=`;
    const opaque = [
      { encrypted_content: data },
      { thoughtSignature: data },
      { image_url: `data:image/png;base64,${data}` },
      { inlineData: { mimeType: "image/png", data } },
    ];
    expect(redactorOf().value([...opaque, { encrypted_content: chance }])).toEqual([
      ...opaque,
      { encrypted_content: "[REDACTED: AWS key id]" },
    ]);
  });

  it("signed thinking that holds a secret is dropped whole", () => {
    const thinking = (text) => ({ type: "thinking", thinking: text, signature: "c2ln" });
    expect(redactorOf().value([thinking("Fine"), thinking(`Use {"${SECRETS["npm token"]}"}`)])).toEqual([
      thinking("Fine"),
      { type: "text", text: "[REDACTED: thinking that held npm token]" },
    ]);
  });

  it("every line of JSON still parses, and a second redaction changes nothing", () => {
    const held = ['a","b":"c9', "n\\x1y2z3w4\\", "1234567890", "u001c99ab"];
    const redactor = redactorOf(held.map((value) => ({ name: "A", value, certainty: "sure" })));
    const secrets = [...Object.values(SECRETS), ...held];
    const pieces = [
      ...secrets,
      ...secrets.map((secret) => secret.slice(1)),
      key.slice(0, 80),
      ...'\\"\n\t\0\x1c:@a',
      "://",
      "c9",
    ];
    const texts = fc.array(fc.constantFrom(...pieces), { maxLength: 8 }).map((chosen) => chosen.join(""));
    fc.assert(
      fc.property(texts, texts, (a, b) => {
        const lines = redactor.text(`${JSON.stringify({ a, b })}\n${JSON.stringify([b, 1234567890])}`).split("\n");
        expect(lines.map((line) => Object.keys(JSON.parse(line)).length > 0)).toEqual([true, true]);
      }),
      { seed: 1, numRuns: 2000 },
    );
    const once = redactor.text(`${secrets.join(" ")} x://a:b@c A_KEY=${body(9)}`);
    expect(redactor.text(once)).toBe(once);
  });
});

describe("values that the machine holds", () => {
  it.each([
    [".env", `export DB_PASSWORD="Tr0ub4dor&3" # old`],
    [".env", "# DB_PASS=Tr0ub4dor&3\r\n"],
    [".env", "DATABASE_URL=postgres://app:Tr0ub4dor%263@db/app"],
    [".env", "DB=Server=db;Password=Tr0ub4dor&3;"],
    ["prod.tfvars", 'db = { user = "app", password = "Tr0ub4dor&3" }'],
    ["terraform.tfstate", '{"outputs":{"db":{"value":"Tr0ub4dor\\u00263","sensitive":true}}}'],
    ["secrets.yaml", "db:\n  password: |\n    Tr0ub4dor&3\n"],
    ["secrets.yaml", `data:\n  password: ${btoa("Tr0ub4dor&3")}\n`],
    ["config.json", JSON.stringify({ auths: { "example.com": { auth: btoa("me:Tr0ub4dor&3") } } })],
    ["credentials", "[default]\naws_session_token = Tr0ub4dor&3\n"],
    [".npmrc", "//example.com/:_authToken=Tr0ub4dor&3\n"],
    [".netrc", "machine example.com login me password Tr0ub4dor&3"],
    [".pgpass", "db:5432:*:app:Tr0ub4dor&3\n"],
    [".git-credentials", "https://me:Tr0ub4dor%263@example.com\n"],
    ["master.key", "Tr0ub4dor&3\n"],
    [".env", "JAVA_OPTS=-Xmx1g -Ddb.password=Tr0ub4dor&3"],
    [".env", "DB=host=db password=Tr0ub4dor&3 user=app"],
    [".envrc", 'declare -x TOKEN="Tr0ub4dor&3"'],
    ["prod.tfvars", 'tokens = ["Tr0ub4dor&3"]'],
    ["secrets.xml", "<server><password>Tr0ub4dor&3</password></server>"],
    ["credentials.csv", "User name,Password\r\nme,Tr0ub4dor&3"],
  ])("are read from %s (case %#)", (name, text) => {
    expect(valuesInFile(`/app/${name}`, text)).toContainEqual(
      expect.objectContaining({ value: "Tr0ub4dor&3", certainty: "sure" }),
    );
  });

  it("ordinary settings are no secrets", () => {
    const settings = {
      ...{ DEBUG: "true", PORT: "3000", NODE_ENV: "development", DB_PASSWORD: "postgres", MAX_TOKENS: "4096" },
      ...{ APP_NAME: "my-cool-application", TOKEN_URL: "https://example.com/token", SSH_AUTH_SOCK: "/tmp/ssh-1/agent" },
      ...{
        API_KEY: "your-key-here",
        SECRET: "$OTHER",
        AUTH_STRATEGY: "signed-cookie",
        npm_package_dependencies_jsonwebtoken: "^11.22.3",
        TARGET: "us-east-1",
        PWD: "/home/me",
        MODEL: "claude-opus-4-5",
        KEY: "./server.key",
      },
    };
    const text = Object.entries(settings).map((pair) => pair.join("="));
    expect([...valuesInEnvironment(settings), ...valuesInFile("/app/.env", text.join("\n"))]).toEqual([]);
  });

  it("no generated value of a .env is left when it is printed, whatever its name", () => {
    const text = (a, b, c) => `SESSION_ID=${a}\nRPC_URL=https://rpc.example.com/v2/${b}\nDB_PASSWORD=${c}`;
    const env = text(body(24), body(30).slice(3), "correct.horse.bat");
    expect(withEnv(env).text(env)).toBe(
      text("[REDACTED: SESSION_ID]", "[REDACTED: RPC_URL]", "[REDACTED: DB_PASSWORD]"),
    );
  });

  it("a password that could be an ordinary word is replaced only after its name", () => {
    const redactor = withEnv("DB_USER=storefront\nDB_PASSWORD=storefront\nPASS=tiger\nPIN=4821");
    expect(redactor.text("PIN=4821 PASS=tiger DB_PASSWORD=storefront: 4821 tiger in the storefront")).toBe(
      "PIN=[REDACTED: PIN] PASS=[REDACTED: PASS] DB_PASSWORD=[REDACTED: DB_PASSWORD]: 4821 tiger in the storefront",
    );
  });

  it("a value is replaced when it is escaped, URL-encoded or in base64", () => {
    const value = 'pä"ss\\w0rd/<with space>+more';
    const redactor = withEnv(`PASSWORD='${value}'`);
    const json = JSON.stringify(value).slice(1, -1);
    const forms = [
      value,
      json,
      json.replace("ä", "\\u00e4"),
      encodeURIComponent(value),
      `${new URLSearchParams({ "": value })}`.slice(1),
    ];
    for (const form of forms) expect(inJson(redactor, `  7→${form}\n`)).toBe("  7→[REDACTED: PASSWORD]\n");
    for (let before = 0; before < 60; before++) {
      const wrapped = Buffer.from(`${"-".repeat(before)}${value}\n`)
        .toString("base64")
        .replace(/.{76}/g, "$&\n");
      const left = inJson(redactor, wrapped).split("[REDACTED: PASSWORD]");
      expect(left.join("").length).toBeLessThan(wrapped.length - 30);
    }
  });
});
