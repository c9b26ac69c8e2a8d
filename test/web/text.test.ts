import { WORKSPACE_INDEX_TYPE } from "../../src/formats/workspace/parts.js";
import { hrefOf, parseAddress, takeToken } from "../../src/web/address.js";
import { errorCount, errorSummary } from "../../src/web/checkpoint/errors.js";
import { resumeLine } from "../../src/web/checkpoint/resume-line.js";
import { formatBytes, formatRelative, legible } from "../../src/web/format.js";

it("keeps any session id through an address", () => {
  const address = { view: "session", session: "a/b%2F?#&token=x 新+", at: "c1", tab: "files", file: "x y/z" };
  expect(parseAddress(hrefOf(address))).toEqual(address);
  expect(takeToken(hrefOf(address))).toBeUndefined();
});

it("opens the sessions for an address that it cannot read", () => {
  expect(parseAddress("#%E0%A4%A&tab=nothing")).toEqual({ view: "sessions" });
});

it("takes the token out of a sign-in link and keeps the rest", () => {
  expect(takeToken("#token=secret&session=run")).toEqual({ token: "secret", rest: "#session=run" });
});

describe("the line that resumes", () => {
  const volume = (name) => ({ [`${name}.tar`]: {}, [`${name}.tar.index`]: { contentType: WORKSPACE_INDEX_TYPE } });
  const line = (parts, metadata = {}) => resumeLine({ id: "c1", metadata, parts });

  it("restores each volume to a folder of its own", () => {
    expect(line({ state: {}, ...volume("api"), ...volume("my app") })).toBe(
      "cairn restore c1 --workspace=api=files-c1-1 '--workspace=my app=files-c1-2' --out parts-c1",
    );
  });

  it("leaves out a volume whose name would be read as a path", () => {
    expect(line({ ...volume("../up"), ...volume("a=b"), ...volume("api") })).toBe(
      "cairn restore c1 --workspace=api=files-c1-1",
    );
  });

  it("resumes an agent only if its history is there", () => {
    const metadata = { agentSessionId: "a" };
    expect(line({ history: {} }, metadata)).toBe("cairn resume c1");
    expect(line({ state: {} }, metadata)).toBe("cairn restore c1 --out parts-c1");
  });
});

it("shows sizes and distances in round units", () => {
  expect([0, 999, 1500, 999_999, 25e9].map(formatBytes)).toEqual(["0 B", "999 B", "1.5 kB", "1.0 MB", "25 GB"]);
  const distances = [-10, -300, 7200, 30 * 86_400].map((s) => formatRelative(new Date(s * 1000).toISOString(), 0));
  expect(distances).toEqual(["just now", "5 min ago", "in 2 h", "in 30 days"]);
});

it("drops terminal colours, and shows control and reordering characters", () => {
  expect(legible("\u001b[31mred\u001b[0m\0\u202e\n")).toBe("red␀‹U+202E›\n");
});

it.each([
  [{ errors: { Bash: 2, rate_limit: 1, Edit: 0 } }, 3, "Bash ×2, rate_limit"],
  [{ errors: ["Timed\nout", { message: "No disk" }, 7] }, 3, "Timed out, No disk"],
  [{ error: "Refused" }, 1, "Refused"],
  [{ errors: 4 }, 4, ""],
  [{}, 0, ""],
])("counts and names the errors of %j", (metadata, amount, summary) => {
  expect([errorCount(metadata), errorSummary(metadata)]).toEqual([amount, summary]);
});
