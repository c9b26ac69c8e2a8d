import { execFileSync } from "node:child_process";
import { gzipSync } from "node:zlib";
import { packTar } from "modern-tar";
import { expect, it } from "vitest";
import { hasSecretContent, hasSecretName } from "../../../src/cli/secrets/files.js";
import { newMachine } from "../harness.js";
import { repository } from "../workspace/files.js";

const TOKEN = `ghp_${"a1B2".repeat(9)}`;
const isSecret = (content: Uint8Array | string, path = "file") => hasSecretContent(path, Buffer.from(content));

it("a backup of a secret file is secret, and a translation or a workflow is not", () => {
  const secret = [
    "secrets.yaml~",
    "secrets-prod.yaml",
    "id_rsa.bak",
    "credentials.json.orig",
    "env.local",
    ".bash_history",
  ];
  const source = ["locales/en/secrets.json", ".github/workflows/detect-secrets.yml", "src/secrets.ts"];
  expect([...secret, ...source].filter(hasSecretName)).toEqual(secret);
});

it("UTF-16 is searched, in both byte orders and without a byte-order mark", () => {
  const marked = () => Buffer.from(`\ufeffUse ${TOKEN}`, "utf16le");
  expect([marked(), marked().swap16(), marked().subarray(2)].map((bytes) => isSecret(bytes))).toEqual([
    true,
    true,
    true,
  ]);
});

it("an archive is secret if a file in it is, by name or by content", async () => {
  const { folder } = newMachine();
  for (const [name, body] of [
    [".env", "A=1"],
    ["a.txt", TOKEN],
    ["b.txt", "Hello"],
  ]) {
    const tar = await packTar([{ header: { name, size: body.length }, body }]);
    const cwd = repository(folder(`with${name}`), { "-first.txt": "Hello", [name]: body + " ".repeat(200) });
    const zip = execFileSync("git", ["archive", "--format=zip", "HEAD"], { cwd });
    expect([tar, gzipSync(tar), zip].map((bytes) => isSecret(bytes))).toEqual(Array(3).fill(name !== "b.txt"));
  }
});

it("an archive that is cut short, damaged or huge is searched as far as it goes", () => {
  const huge = gzipSync(Buffer.concat([Buffer.from(`${TOKEN} `), Buffer.alloc(34_000_000)]), { level: 1 });
  const archives = [
    huge,
    huge.subarray(0, 500),
    Buffer.from("1f8b0102030405060708090a0b", "hex"),
    Buffer.from("PK\x03\x04"),
  ];
  expect(archives.map((bytes) => isSecret(bytes))).toEqual([true, true, false, false]);
});

it.each([
  ["a.json", '{"kind":"Secret","data":{"password":"aHVudGVyMg=="}}'],
  ["a.json", '{"auths":{"example.com":{"auth":"bWU6aHVudGVyMg=="}}}'],
  ["plan", '{"format_version":"1.0","terraform_version":"1.9.0"}'],
  ["wg0.conf", `[Interface]\nPrivateKey = ${"a".repeat(43)}=`],
  ["ci.txt", btoa(`-----BEGIN RSA PRIVATE KEY-----\n${"aB3".repeat(30)}`)],
])("a file of secrets is known under any name (case %#)", (path, content) => {
  expect(isSecret(content, path)).toBe(true);
});
