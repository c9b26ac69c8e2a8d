import { formatIndexLines, parseOwnWorkspaceIndex } from "../../../formats/workspace/index-file.js";
import { tarSizeOf } from "../../../formats/workspace/tar-layout.js";
import type { SkippedFile, WorkspaceIndex } from "../../../formats/workspace/types.js";
import type { Volume } from "../../../protocol/checkpoints.js";
import { quote } from "../../../protocol/errors.js";
import { realPath, statIfPresent } from "../../base/disk.js";
import { CliError } from "../../base/errors.js";
import { hasSecretName } from "../../secrets/files.js";
import { HeldSecrets } from "../../secrets/held.js";
import { redactNames } from "../../secrets/redact.js";
import type { NotCarried } from "../git/not-carried.js";
import { readGitState, readNestedStates } from "../git/state.js";
import { LocalStore } from "../local/store.js";
import { withVolumeInErrors } from "../local/volume-error.js";
import { listFolderForHook } from "./hook-listing.js";
import { ignoredPathsForIndex, rememberLeftOut } from "./ignored-paths.js";
import { hasRepository, type Listing, listFolder } from "./listing.js";
import { type ScanRules, uploadRulesOf } from "./rules.js";
import { checkVolumeSize } from "./scan.js";
import { checkSettled, scanFolder } from "./settled.js";
import { withUnplaced } from "./unplaced.js";

/** The name of a volume that was given none. */
export const DEFAULT_VOLUME = "workspace";

export interface VolumeFolder {
  name: string;
  folder: string;
}

export interface CaptureOptions extends ScanRules {
  /** Keeps the capture's content on this machine until `releaseCapture`. Otherwise it is kept for a day at most. */
  queued?: boolean;
  /** Lists the files to capture, in place of `listFolder`. The capture then holds nothing but what is on disk. */
  list?: (folder: string) => Promise<Listing>;
  /** The secrets that the caller has gathered. Those of this folder are added to them. */
  secrets?: HeldSecrets;
}

/**
 * A folder as it was at one moment. The content is in the local store, and this object is plain JSON, so a later
 * process can send it.
 */
export interface Capture extends VolumeFolder {
  /** The SHA-256 of its index part. Two captures with the same one hold the same files and git state. */
  digest: string;
  /**
   * The name of the local store's JSON file that keeps this capture's content from being removed. See
   * `LocalStore.retain`.
   */
  hold: string;
  /** The entry for the checkpoint's `volumes`. */
  volume: Volume;
  files: number;
  bytes: number;
  /** How many files had to be read. The rest were known to be unchanged. */
  read: number;
  skipped: SkippedFile[];
  warnings: string[];
  /** The warnings that are about git's state. Absent in a capture that version 0.1.0 queued. */
  notCarried?: NotCarried[];
}

/** The listing of each capture that this process made. For other captures the folder is listed again. */
const listings = new WeakMap<Capture, Listing>();
const parsedIndexes = new WeakMap<Capture, WorkspaceIndex>();

/** Captures a folder. It needs no server, and changes nothing in the folder or its repository. */
export function captureWorkspace(
  { name, folder: given }: VolumeFolder,
  options: CaptureOptions = {},
): Promise<Capture> {
  return withVolumeInErrors(name, async () => {
    const folder = realPath(given);
    if (!statIfPresent(folder)?.isDirectory()) throw new CliError("USAGE", `${quote(given)} is not a folder`);
    const store = new LocalStore(folder);
    const secrets = options.secrets ?? new HeldSecrets();
    // Only hooks, whose captures are queued, come often enough to gain from what one capture prepares for the next.
    const isForHook = options.queued === true;
    const list = options.list ?? (isForHook ? listFolderForHook : () => listFolder(folder, true));
    // Git lists and checks the files in other processes, while this one searches for secrets.
    const [checked, listed] = [checkSettled(store), list(folder)];
    const ruled = uploadRulesOf(folder, options, secrets.search(folder));
    const listedIndex = listed.then(
      ({ index }) => index,
      () => undefined,
    );
    // Git's state is read while this process scans the files.
    const [listing, rules, state, { read, ...scan }] = await Promise.all([
      listed,
      ruled,
      ruled.then((rules) => (hasRepository(folder) ? readGitState(folder, store, rules, { listedIndex }) : undefined)),
      Promise.all([listed, checked, ruled]).then(([{ paths }, settled, rules]) =>
        scanFolder(store, paths.keys(), rules, { settled, maySettle: isForHook }),
      ),
    ]);
    const { nested, ...ofNested } = await readNestedStates(folder, listing.repositories, store, rules);
    const skipped = [...listing.skipped, ...scan.skipped];
    const withheld = skipped.filter(({ reason }) => reason === "secret").map(({ path }) => `${folder}/${path}`);
    secrets.read(withheld.filter(hasSecretName)).readWithheld(withheld.filter((path) => !hasSecretName(path)));
    const ignored = ignoredPathsForIndex(folder, listing);
    rememberLeftOut(store, [...(ignored ?? []), ...skipped.map(({ path }) => path)]);
    const found = { lines: scan.lines, git: state?.git, warnings: [] };
    const { lines, git, ...carried } = options.list ? found : await withUnplaced(folder, store, found);
    // The index names what was left out, and a name can itself be a secret.
    const header = redactNames({ git, nested, skipped, ignored }, rules.finder);
    checkVolumeSize(tarSizeOf(lines));
    const digest = store.put([Buffer.from(formatIndexLines(header, lines))]).sha256;
    const hold = store.retain(digest, options.queued);

    const ofState = [...(state?.notCarried ?? []), ...ofNested.notCarried];
    // If git could not list the files, reading its state has usually failed for the same reason, which is said once.
    const notCarried = ofState.some(({ lost }) => lost) ? ofState : [...ofState, ...listing.notCarried];
    const warnings = [...notCarried.map(({ message }) => message), ...carried.warnings];
    if (listing.enclosingRepository)
      warnings.push(`it lies inside the repository ${listing.enclosingRepository}, whose git state is not saved`);
    const volume: Volume = git
      ? {
          name,
          driver: "git",
          mountPath: folder,
          snapshot: { branch: header.git?.branch, commitId: git.commit },
          remote: header.git?.remote?.url,
        }
      : { name, driver: "files", mountPath: folder };
    const bytes = lines.reduce((sum, { size }) => sum + size, 0);
    const capture = {
      name,
      folder,
      digest,
      hold,
      volume,
      files: lines.length,
      bytes,
      read,
      skipped,
      warnings,
      notCarried,
    };
    listings.set(capture, listing);
    return capture;
  });
}

/**
 * Lets the local store remove a capture's content. Call it once the server has acknowledged it, or it is not wanted.
 */
export function releaseCapture({ folder, hold }: Capture): void {
  const store = new LocalStore(folder);
  store.removeJson(hold);
  store.removeUnused();
}

export function indexOfCapture(capture: Capture): WorkspaceIndex {
  const index =
    parsedIndexes.get(capture) ?? parseOwnWorkspaceIndex(new LocalStore(capture.folder).read(capture.digest));
  parsedIndexes.set(capture, index);
  return index;
}

export async function listingOfCapture(capture: Capture): Promise<Listing> {
  return listings.get(capture) ?? listFolder(capture.folder);
}
