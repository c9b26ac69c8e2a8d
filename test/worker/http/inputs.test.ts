import { gzipSync } from "node:zlib";
import { base64, entry, noise, prose, sha256 } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
let owner = server.client();
beforeEach(async () => {
  owner = await server.newOwner();
});
const post = (body, headers = {}) => owner.send("POST", "/v1/checkpoints", body, headers);
const ids = async (query) => (await owner.list(`/v1/checkpoints?${new URLSearchParams(query)}`)).map(({ id }) => id);
const asFile = (bytes) => {
  const form = new FormData();
  form.append("session", "s");
  form.append("history", new File([bytes], "history.jsonl"));
  return form;
};

test("broken and unusual histories come back byte for byte, by every form of save", async () => {
  const text = '\ufeff{"a":1}\r\n\n{"half":{"whole":1}\n\0\0\0\n{"line":"\u2028 😀 \\"}\n--x\r\n{"cut';
  const bytes = Buffer.concat([Buffer.from(text), Buffer.from([0xff, 0xc3, 0x28, 0xed, 0xa0])]);
  const escaped = JSON.stringify(text).replace(
    /[^ -~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  for (const [body, expected] of [
    [{ session: "s", parts: { history: { text } } }, text],
    [`{"session":"s","parts":{"history":{"text":${escaped}}}}`, text],
    [{ session: "s", parts: { history: { base64: base64(bytes).replace(/.{20}/g, "$&\n") } } }, bytes],
    [{ session: "s", parts: { history: { base64: bytes.toString("base64url") } } }, bytes],
    [asFile(bytes), bytes],
    [{ session: "s", parts: { history: { uploads: [await owner.upload(bytes)] } } }, bytes],
  ]) {
    const { id } = await owner.save(body);
    expect(await owner.part(id, "history")).toEqual(Buffer.from(expected));
    const inline = (await owner.ok("GET", `/v1/checkpoints/${id}?include=parts`)).parts.history;
    expect(inline.text ?? Buffer.from(inline.base64, "base64")).toEqual(expected);
  }
});

test.for(["\ud83d", "a\0b"])("%j is returned as sent, and can be filtered by", async (odd) => {
  const fields = { name: odd, notes: odd, tags: [odd], metadata: { [odd]: odd }, vars: { odd } };
  const { id } = await owner.save({ session: "s", ...fields, parts: { state: { json: { odd } } } });
  await owner.ok("PATCH", `/v1/checkpoints/${id}`, { pinned: true });
  expect(await owner.ok("GET", `/v1/checkpoints/${id}?include=parts`)).toMatchObject({
    ...fields,
    parts: { state: { json: { odd } } },
  });
  expect(await ids({ metadata: JSON.stringify(fields.metadata) })).toEqual([id]);
  const session = { agent: odd, vars: { odd }, metadata: { odd } };
  expect(await owner.ok("PUT", "/v1/sessions/s", session)).toMatchObject(session);
});

test.for(["\ud83d", "\ude00", "\ud83dx", "\ud83d\ud83d"])(
  "half a pair in text, %j, is refused with a pointer to base64",
  async (text) => {
    expectError(await post({ session: "s", parts: { h: { text } } }), 400, "BAD_REQUEST", /parts\.h\.text.*base64/);
  },
);

test("long base64 is decoded exactly, in a mix of alphabets, and a fault far into it is refused", async () => {
  const bytes = noise(1, 150_001);
  const text = base64(bytes).replaceAll("+", "-").replace(/.{77}/g, "$&\r\n");
  const save = (value) => post({ session: "s", parts: { h: { base64: value } } });
  expect((await save(text)).body.parts.h.sha256).toBe(sha256(bytes));
  expectError(await save(`${text.slice(0, 140_000)}!${text.slice(140_000)}`), 400, "BAD_REQUEST", "character 140000");
  // The Worker decodes 64 KiB at a time, so here the padding ends one slice and more digits start the next.
  expectError(await save(`${"A".repeat(65_534)}==AAAA`), 400, "BAD_REQUEST", "character 65536");
});

test("numbers keep their digits", async () => {
  const json = '{"big":18446744073709551615,"exact":1.10,"huge":1e400,"zero":-0}';
  const saved = await post(
    `{"session":"s","step":3.0,"metadata":${json},"parts":{"state":{"json":${json.replaceAll(",", " ,\n ")}}}}`,
  );
  expect((await owner.part(saved.body.id, "state")).toString()).toBe(json);
  expect(saved.text).toContain(`"metadata":${json}`);
  expect((await owner.send("GET", "/v1/sessions/s/latest?include=parts")).text).toContain(`"json":${json}`);
  expect(await ids({ metadata: '{"big":18446744073709551615,"exact":1.1}' })).toEqual([saved.body.id]);
  expect(await ids({ metadata: '{"big":18446744073709551614}' })).toEqual([]);
});

test.for(["__proto__", "constructor", "toString", "a.b", 'a"b', "a\\b", "$.x[0]"])(
  "%s is an ordinary key",
  async (key) => {
    await owner.save({ session: "s", metadata: { other: 1 } });
    const object = Object.fromEntries([[key, { nested: "x" }]]);
    const saved = await owner.save({
      session: "s",
      metadata: object,
      vars: object,
      parts: Object.fromEntries([[key, { json: object }]]),
    });
    const kept = await owner.ok("GET", `/v1/checkpoints/${(await owner.save({ session: "s" })).id}?include=parts`);
    expect(JSON.stringify([saved.metadata, saved.vars, Object.values(kept.parts)[0].json])).toBe(
      JSON.stringify([object, object, object]),
    );
    expect(Object.keys(kept.parts)).toEqual([key]);
    expect((await owner.part(saved.id, key)).toString()).toBe(JSON.stringify(object));
    expect(await ids({ metadata: JSON.stringify(object) })).toEqual([saved.id]);
    expect((await owner.save({ session: "s", parts: Object.fromEntries([[key, null]]) })).size).toBe(0);
  },
);

test("a 13 MB line of one repeated image is saved, and then edited at the cost of the edit", async () => {
  const image = base64(noise(1, 75_000));
  const line = (title) => Buffer.from(`{"title":"${title}","images":["${Array(130).fill(image).join('","')}"]}\n`);
  const first = await owner.save({ session: "s", parts: { history: { text: line("one").toString() } } });
  const before = (await owner.ok("GET", "/v1/usage")).storedBytes;
  const second = await owner.save(asFile(line("another")));
  expect((await owner.ok("GET", "/v1/usage")).storedBytes - before).toBeLessThan(100);
  expect(sha256(await owner.part(first.id, "history"))).toBe(sha256(line("one")));
  expect(sha256(await owner.part(second.id, "history"))).toBe(sha256(line("another")));
});

test("a history that got shorter or changed in the middle is not taken for an append", async () => {
  const [a, b, c, d] = [0, 1, 2, 3].map((index) => entry(index));
  const versions = [a + b + c, a + b, a + b.replace("assistant", "ASSISTANT") + c + d, c + d, "", a];
  const saved = [];
  for (const text of versions) saved.push(await owner.save({ session: "s", parts: { history: { text } } }));
  expect(await Promise.all(saved.map(async ({ id }) => (await owner.part(id, "history")).toString()))).toEqual(
    versions,
  );
});

test.for([
  "a/b/latest",
  "100%",
  "%2F%25",
  "a?b=c#d",
  " a b+ ",
  "新聞😀",
  "x".repeat(400),
  "😀".repeat(512),
  "...",
  "a'b\"c\\",
])("the session id %j works on every route and filter", async (session) => {
  const path = `/v1/sessions/${encodeURIComponent(session)}`;
  expect((await owner.ok("PUT", path, { agent: session })).id).toBe(session);
  const saved = await owner.save({ session, key: session, parts: { [session]: { text: "x" } } });
  await owner.ok("PUT", "/v1/sessions/child", { parentSession: session });
  await owner.ok("POST", `${path}/attachments`, { key: "k", attachments: { a: { text: "x" } } });
  expect((await owner.ok("GET", `${path}/latest`)).id).toBe(saved.id);
  expect((await owner.part(saved.id, session)).toString()).toBe("x");
  for (const filter of ["session", "agent", "key"]) expect(await ids({ [filter]: session })).toEqual([saved.id]);
  for (const filter of ["prefix", "search", "parentSession"])
    expect(await owner.list(`/v1/sessions?${new URLSearchParams({ [filter]: session })}`)).toHaveLength(1);
  expect(await owner.ok("DELETE", path)).toMatchObject({ id: session, sessions: 2 });
});

test("a body may have a byte-order mark, a charset, gzip, chunks or curl's content type", async () => {
  const text = prose(1, 400_000);
  const body = Buffer.from(JSON.stringify({ session: "s", parts: { h: { text } } }));
  for (const [bytes, headers] of [
    [Buffer.concat([Buffer.from("\ufeff"), body]), { "content-type": "application/json" }],
    [body, { "content-type": "Application/JSON; charset=UTF-8" }],
    [body, { "content-type": "application/x-www-form-urlencoded" }],
    [body, {}],
    [gzipSync(body), { "content-encoding": "gzip" }],
    [new Blob([body]).stream(), {}],
    [new Blob([gzipSync(body.subarray(0, 99)), gzipSync(body.subarray(99))]).stream(), { "content-encoding": "GZIP" }],
  ]) {
    expect((await owner.save(bytes, headers)).parts.h.sha256).toBe(sha256(text));
  }
  expect(await owner.ok("POST", "/v1/uploads", gzipSync(text), { "content-encoding": "gzip" })).toMatchObject({
    sha256: sha256(text),
  });
});

test("zeros may follow gzip, but anything after them is refused rather than dropped", async () => {
  const send = (...pieces) => owner.send("POST", "/v1/uploads", Buffer.concat(pieces), { "content-encoding": "gzip" });
  const overhead = gzipSync(noise(1, 1000), { level: 0 }).length - 1000;
  // The Worker feeds gzip in pieces of 4 KiB, so the data and the zeros end before, at and after a piece's end.
  for (const size of [100, 4095, 4096, 4097]) {
    const content = noise(size, size - overhead);
    const first = gzipSync(content, { level: 0 });
    for (const zeros of [1, 4096, 10_000].map((length) => Buffer.alloc(length))) {
      expect((await send(first, zeros)).body.sha256).toBe(sha256(content));
      for (const more of [gzipSync("more"), Buffer.from("x")])
        expectError(await send(first, zeros, more), 400, "BAD_REQUEST", "data follows");
    }
    expect((await send(first, first)).body.size).toBe(2 * content.length);
    for (const rest of ["x", "\x1f", "not gzip"])
      expectError(await send(first, Buffer.from(rest)), 400, "BAD_REQUEST", "gzip");
  }
});

test("gzip that is broken, cut or inflates past the limit is refused", async () => {
  const gzip = { "content-encoding": "gzip" };
  const good = gzipSync(JSON.stringify({ session: "s", notes: prose(1, 5000) }));
  for (const path of ["/v1/checkpoints", "/v1/uploads"]) {
    for (const bytes of [Buffer.from("not gzip at all"), good.subarray(0, -5)])
      expectError(await owner.send("POST", path, bytes, gzip), 400, "BAD_REQUEST", "gzip");
  }
  const bomb = Buffer.concat(Array(1000).fill(gzipSync(Buffer.alloc(4 << 20, " "))));
  expectError(await post(bomb, gzip), 413, "TOO_LARGE", "16 MiB");
  expectError(await owner.send("POST", "/v1/uploads", bomb, gzip), 413, "TOO_LARGE", "64 MiB");
  expectError(await post(good, { "content-encoding": "zstd" }), 400, "BAD_REQUEST", "zstd");
  expect(await owner.ok("GET", "/v1/usage")).toMatchObject({ sessions: 0, storedBytes: 0 });
});

test("a time may be a date, or have an offset whose plus became a space", async () => {
  const { id, createdAt } = await owner.save({ session: "s" });
  const inDelhi = (shift) =>
    new Date(Date.parse(createdAt) + 5.5 * 3_600_000 + shift).toISOString().replace("Z", "+05:30");
  const found = async (query) => (await owner.list(`/v1/checkpoints?${query}`)).map((item) => item.id);
  for (const query of [`since=${createdAt.slice(0, 10)}`, `since=${inDelhi(0)}`, `until=${inDelhi(1)}`])
    expect(await found(query)).toEqual([id]);
  for (const query of [`since=${inDelhi(1)}`, `until=${inDelhi(0)}`, "until=2020-01-01"])
    expect(await found(query)).toEqual([]);
  for (const since of ["01/02/2026", "2026-02-30", "1766664000", "2026-12-01T25:00"]) {
    expectError(await owner.send("GET", `/v1/checkpoints?since=${since}`), 400, "BAD_REQUEST", /since.*ISO 8601/);
  }
});

const nested = (depth) => `${"[".repeat(depth)}${"]".repeat(depth)}`;
const manyParts = (count) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`p${index}`, { text: `${index}` }]));

test("bad input is refused by name, and stores nothing", async () => {
  const part = (input) => ({ session: "s", parts: { p: input } });
  for (const [body, message, status = 400] of [
    [{ session: "s", expectedhead: "x" }, /"expectedhead".*"expectedHead"/],
    [part({ text: "x", apend: true }), "parts.p.apend"],
    ["", "no body"],
    ["[]", "must be an object"],
    ['{"session":"s",}', "at byte 15"],
    ['{"session":"s","parts":{"p":{"text":"a"},"p":{"text":"b"}}}', "twice"],
    [Buffer.from('{"session":"\xff"}', "latin1"), "UTF-8"],
    [Buffer.from('\ufeff{"session":"s"}', "utf16le"), "not valid UTF-8"],
    [{}, '"session" is required'],
    ...["", ".", "..", "a\nb", "\ud83d", "x".repeat(513), 5].map((session) => [{ session }, '"session"']),
    [{ session: "s", parts: { "..": { text: "" } } }, "parts..."],
    [{ session: "s", parts: [] }, "parts"],
    ...[{}, "text", { text: "a", json: 1 }, { text: 5 }, { text: "a", offset: 0 }, { uploads: [] }].map((input) => [
      part(input),
      "parts.p",
    ]),
    ...["a", "a!bc", "YQ==YQ=="].map((text) => [part({ base64: text }), "base64"]),
    [part({ text: "", contentType: "text/plain\r\nx: y" }), "media type"],
    [{ session: "s", step: 1.5 }, "step"],
    [{ session: "s", ttlSeconds: 0 }, "ttlSeconds"],
    [{ session: "s", metadata: [] }, "metadata"],
    [{ session: "s", tags: Array.from({ length: 33 }, String) }, "32"],
    [{ session: "s", parts: manyParts(257) }, "256"],
    ...["metadata", "vars"].map((field) => [{ session: "s", [field]: { x: "x".repeat(65_536) } }, "64 KiB"]),
    [{ session: "s", notes: "é".repeat(32_769) }, "64 KiB"],
    [`{"session":"s","parts":{"p":{"json":${nested(129)}}}}`, "128"],
    [`{"session":"s","metadata":{"a":${nested(100_000)}}}`, "128"],
    [`{"session":"s","tags":[${"[],".repeat(400_000)}[]]}`, "300000", 413],
    [Buffer.alloc((16 << 20) + 1, " "), /16 MiB.*uploads/, 413],
  ]) {
    expectError(await post(body), status, status === 400 ? "BAD_REQUEST" : "TOO_LARGE", message);
  }
  for (const [query, message] of [
    ["sesion=s", "sesion"],
    ["limit=101", "100"],
    ["limit=x", "limit"],
    ["cursor=abc", "cursor"],
    ["metadata={", "metadata"],
    ["name=a&name=b", "twice"],
  ]) {
    expectError(await owner.send("GET", `/v1/checkpoints?${query}`), 400, "BAD_REQUEST", message);
  }
  expectError(await owner.send("DELETE", "/v1/sessions/s?dryrun=true"), 400, "BAD_REQUEST", "dryRun");
  expectError(await owner.send("GET", "/v1/nothing"), 404, "NOT_FOUND", "route");
  expect(await owner.ok("GET", "/v1/usage")).toMatchObject({ sessions: 0, checkpoints: 0, storedBytes: 0 });
});

test("input at the limits is taken", async () => {
  const field = { x: "x".repeat(65_536 - 8) };
  const saved = await owner.save({
    session: "s",
    metadata: field,
    vars: field,
    notes: "\0".repeat(65_536),
    tags: Array.from({ length: 32 }, (_, index) => `t${index}`),
    parts: { ...manyParts(255), deep: { json: JSON.parse(nested(128)) } },
  });
  expect((await owner.ok("GET", `/v1/checkpoints/${saved.id}?include=parts`)).parts).toMatchObject(manyParts(255));
  expectError(await post({ session: "s", parts: { another: { text: "" } } }), 400, "BAD_REQUEST", /257 parts.*256/);
});

test.for(["a\u2028b", "\u2029", "a/", "%2F", "100%", "新聞😀"])(
  "a part or an attachment named %j can be read",
  async (name) => {
    const { id } = await owner.save({ session: "s", key: "k", parts: { [name]: { text: "part" } } });
    await owner.ok("POST", "/v1/sessions/s/attachments", { key: "k", attachments: { [name]: { text: "attachment" } } });
    for (const kind of ["part", "attachment"]) {
      const response = await owner.send("GET", `/v1/checkpoints/${id}/${kind}s/${encodeURIComponent(name)}`);
      expect([response.text, response.headers.get("access-control-allow-origin")]).toEqual([kind, "*"]);
    }
  },
);

test("a route may end in a slash", async () => {
  const { id } = await owner.ok("POST", "/v1/checkpoints/", { session: "s" });
  expect((await owner.ok("GET", "/v1/sessions/s/latest/")).id).toBe(id);
});

test("a multipart text field keeps a leading U+FEFF, and a JSON field may start with one", async () => {
  const form = new FormData();
  for (const [name, text] of Object.entries({ session: "s", notes: "n", metadata: '{"a":1}' }))
    form.set(name, `\uFEFF${text}`);
  const saved = await (await server.newOwner()).save(form);
  expect(saved).toMatchObject({ session: "\uFEFFs", notes: "\uFEFFn", metadata: { a: 1 } });
});
