import { formatBytes, plural } from "../../base/text.js";
import type { Capture } from "../../workspace/capture/capture.js";
import { describeCommit, type RestoreReport } from "../../workspace/restore/target.js";

const MOST_LISTED = 20;

const REASONS = new Map(
  Object.entries({
    secret: "looks like a secret; --allow-secret takes it",
    "too-large": "too large; --max-file-size sets the limit",
    unreadable: "cannot be read",
    unsupported: "not a plain file with a portable name",
    "not-held": "what is there is ignored, secret or too large, so no checkpoint holds it",
    changed: "it changed during the restore",
    "not-covered": "the checkpoint ignored or skipped this path",
  }),
);

function listed(verb: string, files: { path: string; reason?: string }[], most = MOST_LISTED): string[] {
  const lines = files
    .slice(0, most)
    .map(({ path, reason }) => `  ${verb} ${path}${reason ? ` (${REASONS.get(reason) ?? reason})` : ""}`);
  return files.length > most ? [...lines, `  ${verb} ${files.length - most} more; --json lists them all`] : lines;
}

function position(branch: string | undefined, commit: string | undefined): string {
  return `, ${branch ?? "detached"} ${commit ? `at ${commit.slice(0, 12)}` : "with no commit yet"}`;
}

export function describeCapture({ name, folder, files, bytes, volume: { snapshot }, skipped }: Capture): string[] {
  const git = snapshot ? position(snapshot.branch, snapshot.commitId) : "";
  return [
    `${name}: ${plural(files, "file")}, ${formatBytes(bytes)}, from ${folder}${git}`,
    ...listed("skipped", skipped),
  ];
}

export function describeRestore(
  { name, folder, written, removed, kept, skipped, missing, missingCommits, keptLocally, git }: RestoreReport,
  dryRun = false,
): string[] {
  const named = (verb: string, paths: string[]): string[] =>
    dryRun
      ? listed(
          verb,
          paths.map((path) => ({ path })),
          paths.length,
        )
      : [];
  const counts = dryRun
    ? `${plural(written.length, "file")} to write, ${removed.length} to remove`
    : `${plural(written.length, "file")} written, ${removed.length} removed`;
  return [
    `${name}: ${counts}, in ${folder}${git ? position(git.branch, git.commit) : ""}`,
    ...named("write", written),
    ...named("remove", removed),
    ...listed("left", kept),
    ...listed(
      "not back:",
      missingCommits.map((commit) => ({ path: describeCommit(commit) })),
    ),
    ...listed(
      "not back:",
      missing.map(({ path, reason }) => ({ path, reason: `never saved: ${reason}` })),
    ),
    ...listed(
      "never saved, so it may differ:",
      skipped.filter(({ path }) => !missing.some((gone) => gone.path === path)).map(({ path }) => ({ path })),
    ),
    ...listed(
      "old file kept on this machine:",
      keptLocally.map((path) => ({ path })),
    ),
  ];
}
