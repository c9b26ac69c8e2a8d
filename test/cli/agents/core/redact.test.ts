import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { redactBytes, redactText } from "../../../../src/cli/agents/core/redact.js";

describe("redaction", () => {
  const body = (length: number) => "aB3dE6gH9".repeat(30).slice(0, length);
  const key = ["-----BEGIN RSA PRIVATE KEY-----", body(64), body(64), "-----END RSA PRIVATE KEY-----"].join("\n");
  const SECRETS = [
    ...[`ghp_${body(36)}`, `npm_${body(36)}`, `sk-ant-api03-${body(80)}`, `xoxb-1234-${body(24)}`, `AIza${body(35)}`],
    ...[
      `AKIA${body(16).toUpperCase()}`,
      `eyJ${body(20)}.eyJ${body(20)}.${body(43)}`,
      `cairn_1x_${"k".repeat(32)}`,
      key,
    ],
  ];

  it.each(SECRETS)("replaces %#, also right after an escaped line break", (secret) => {
    expect(JSON.parse(redactText(JSON.stringify(`é\n${secret}\n`)))).toBe("é\n[REDACTED]\n");
  });

  it("replaces a URL's password and an AWS secret, and keeps what is around them", () => {
    const text = `postgres://app:hunter2@db:5432/x "SecretAccessKey": "${body(40)}" http://host:80/a@b`;
    expect(JSON.parse(redactText(JSON.stringify(text)))).toBe(
      'postgres://app:[REDACTED]@db:5432/x "SecretAccessKey": "[REDACTED]" http://host:80/a@b',
    );
  });

  it("changes neither a signature, nor an image, nor bytes that are not UTF-8", () => {
    const signature = `AKIA${body(16).toUpperCase()}`;
    const line = JSON.stringify({ signature, source: { data: `${body(120)}+${signature}=` } });
    const bytes = Buffer.concat([Buffer.from(line), Buffer.from([10, 0xff, 0xc3, 0])]);
    expect(redactBytes(bytes)).toEqual(bytes);
  });

  it("leaves every line of JSON parsing", () => {
    const pieces = [
      ...SECRETS,
      ...SECRETS.map((secret) => secret.slice(1)),
      key.slice(0, 80),
      ...'\\"\n\t\0\x1c:@',
      "://",
    ];
    const texts = fc.array(fc.constantFrom(...pieces), { maxLength: 8 }).map((chosen) => chosen.join(""));
    fc.assert(
      fc.property(texts, texts, (a, b) => {
        expect(Object.keys(JSON.parse(redactText(JSON.stringify({ a, b }))))).toEqual(["a", "b"]);
      }),
      { seed: 1, numRuns: 2000 },
    );
  });
});
