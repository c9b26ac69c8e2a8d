import { LRUCache } from "lru-cache";
import { useState } from "preact/hooks";
import type { Item } from "../../formats/transcripts/items.js";
import { joinScans, type Scan, scanTranscript } from "../../formats/transcripts/scan.js";
import type { CheckpointContents } from "../data/contents.js";
import { type Conversation, isReadByRange } from "../data/conversation.js";
import { type Load, useLoad } from "../lib/use-load.js";

/**
 * The latest scans of long conversations. Another checkpoint of the same session usually has the same start, so only
 * what follows that has to be read.
 */
const latestScans = new LRUCache<string, { contents: CheckpointContents; scan: Scan }>({ max: 16 });

export interface ScanRequest {
  /** Tells `matches` from every other test. */
  name: string;
  matches(item: Item): boolean;
  /** If more bytes than this would have to be read, the scan is not made, and its value is null. */
  maxBytes?: number;
}

/** Reads a whole conversation to find the items that match. `progress` goes from 0 to 1. */
export function useScan(conversation: Conversation, request: ScanRequest): Load<Scan | null> & { progress: number } {
  const { contents, part, transcript } = conversation;
  const [progress, setProgress] = useState(0);
  const load = useLoad(JSON.stringify([request.name, request.maxBytes]), async (signal) => {
    const key = JSON.stringify([contents.session, part, request.name]);
    const latest = isReadByRange(conversation) ? latestScans.get(key) : undefined;
    const shared = latest ? await contents.sharedStart(part, latest.contents, signal) : 0;
    if (transcript.size - shared > (request.maxBytes ?? Infinity)) return null;
    setProgress(0);
    const rest = await scanTranscript(transcript, shared, request.matches, (share) => {
      signal.throwIfAborted();
      setProgress(share);
    });
    const scan = latest ? joinScans(latest.scan, shared, rest) : rest;
    // A scan that reaches further is kept, since it serves the older checkpoints too.
    if (isReadByRange(conversation) && shared < transcript.size - 1) latestScans.set(key, { contents, scan });
    return scan;
  });
  return { ...load, progress };
}
