import { join } from "node:path";
import type { Cairn } from "../../client/index.js";
import { repositoriesOf } from "../../formats/workspace/parts.js";
import { leftBehindBy } from "../agents/core/left-behind.js";
import { workWithheldBy } from "../agents/core/withheld-work.js";
import type { Queue } from "../agents/queue/queue.js";
import type { SentCheckpoint } from "../agents/queue/send-entry.js";
import { failureOf } from "../base/errors.js";
import { type Capture, indexOfCapture } from "../workspace/capture/capture.js";
import type { RuleOptions } from "../workspace/capture/rules.js";
import type { ActionContext } from "./context.js";

export interface FlushOptions extends RuleOptions {
  /** How many seconds to wait for another process that is sending. */
  wait: number;
  /** Look only at what was saved or queued with the present token. */
  thisToken?: boolean;
  /** Capture and check, but queue and send nothing. */
  dryRun?: boolean;
}

/** What each step of a flush is given. */
export interface Flush {
  context: ActionContext;
  cairn: Cairn;
  /** The queue of the selected server. */
  queue: Queue;
  tokenHash: string;
  options: FlushOptions;
  report: FlushReport;
}

/** What a flush has done and found. The sandbox can be deleted if `lost` is empty at the end. */
export class FlushReport {
  readonly sent: SentCheckpoint[] = [];
  /** The ids of the checkpoints that were read back. */
  readonly verified = new Set<string>();
  /** Work that would be lost with the sandbox. */
  readonly lost = new Set<string>();
  /** What is left out on purpose. */
  readonly withheld = new Set<string>();
  /** What could not be verified, and is taken on trust. */
  readonly trusted = new Set<string>();
  /** The folders that were captured. */
  readonly folders = new Set<string>();
  /** The repositories in those folders whose git state was captured. */
  readonly repositories = new Set<string>();

  /** Adds what a capture leaves behind. */
  async addCapture(capture: Capture): Promise<void> {
    this.folders.add(capture.folder);
    try {
      for (const path of repositoriesOf(indexOfCapture(capture))) this.repositories.add(join(capture.folder, path));
      const { lost, withheld, trusted } = await leftBehindBy(capture);
      for (const line of [...lost, ...(await workWithheldBy(capture))]) this.lost.add(line);
      for (const line of withheld) this.withheld.add(line);
      for (const line of trusted) this.trusted.add(line);
    } catch (error) {
      this.lost.add(`${capture.folder} could not be checked: ${failureOf(error).message}`);
    }
  }
}

/** The options of the last save, with those that the user gave to `cairn flush` in their place. */
export function withRules<Options extends RuleOptions>(saved: Options, given: RuleOptions): Options {
  return {
    ...saved,
    maxFileSize: given.maxFileSize ?? saved.maxFileSize,
    allowSecret: given.allowSecret ?? saved.allowSecret,
  };
}
