import { WORKSPACE_INDEX_TYPE } from "../../../src/formats/workspace/parts.js";
import { resumeCommand } from "../../../src/web/data/resume-command.js";

describe("the command that resumes from a checkpoint", () => {
  const volume = (name) => ({ [`${name}.tar`]: {}, [`${name}.tar.index`]: { contentType: WORKSPACE_INDEX_TYPE } });
  const line = (parts, metadata = {}) => resumeCommand({ id: "c1", metadata, parts });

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
