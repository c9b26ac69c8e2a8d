import assert from "node:assert/strict";
import { join } from "node:path";
import type { TestServer } from "../../test/harness/server.js";
import { withFolder } from "../folder.js";
import { meteredClient } from "../measures.js";
import { CLI, newProject, type Usage } from "../project.js";
import { bytes, number, type Row } from "../report.js";
import { withCairn } from "../servers.js";

const FILE_BYTES = 20_000;
const GROWTH = 10;
const STEPS = ["The first save", "A save with one file changed", "A restore into an empty folder"];

/** What each of `STEPS` takes, for Cairn and for the git commands that do the same. */
async function measure(server: TestServer, root: string, files: number): Promise<{ cairn: Usage; git: Usage }[]> {
  const project = await newProject(root, (await meteredClient(server)).options, files, FILE_BYTES);
  const cairn = (...args: string[]) => project.usageOf(process.execPath, [CLI, ...args, "--session", "bench"]);
  const commitAndSave = async () => {
    const git = await project.usageOf(...project.commit);
    await project.markAsPushed();
    return { git, cairn: await cairn("save", "--workspace", ".") };
  };
  const first = await commitAndSave();
  project.edit(Math.floor(files / 2));
  const second = await commitAndSave();

  const [restored, cloned] = [join(root, "restored"), join(root, "cloned")];
  const restore = {
    git: await project.usageOf("git", ["clone", "-q", project.folder, cloned]),
    cairn: await cairn("restore", "latest", "--workspace", restored, "--remote", `workspace=${project.folder}`),
  };
  assert.equal((await project.run("diff", ["-r", "--exclude=.git", project.folder, restored])).stdout, "");
  return [first, second, restore];
}

const describe = (small: Usage, large: Usage): string =>
  `${number(small.milliseconds / 1000, 2)} → ${number(large.milliseconds / 1000, 2)} s, ` +
  `${bytes(small.peakBytes)} → ${bytes(large.peakBytes)}`;

export const workspace: Row = async function* ({ scaled, times }) {
  if (!times) return;
  const at = (files: number) => withCairn((server) => withFolder((root) => measure(server, root, files)));
  const files = scaled(5000);
  const [small, large] = [await at(files), await at(GROWTH * files)];
  for (const [step, work] of STEPS.entries()) {
    const growth = (who: "cairn" | "git", what: keyof Usage): number => large[step][who][what] / small[step][who][what];
    const factors = (who: "cairn" | "git"): string =>
      `time ${number(growth(who, "milliseconds"), 1)}, memory ${number(growth(who, "peakBytes"), 1)} times`;
    yield {
      work: `${work}, ${number(files)} → ${number(GROWTH * files)} files of 20 KB`,
      result: `${describe(small[step].cairn, large[step].cairn)}: ${factors("cairn")}`,
      target: `Git's ${describe(small[step].git, large[step].git)}: ${factors("git")}`,
      met: (["milliseconds", "peakBytes"] as const).every((what) => growth("cairn", what) <= growth("git", what)),
    };
  }
};
