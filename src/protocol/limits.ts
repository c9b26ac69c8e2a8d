export const KIB = 1024;
export const MIB = 1024 * KIB;

/** Every limit that a request can meet. Past one, the answer is a 400 or 413 that names it. */
export const LIMITS = {
  /** A JSON or multipart body, after any gzip is undone. */
  bodyBytes: 16 * MIB,
  /** A whole URL, percent-encoded. Cloudflare refuses one over 16 KB, so the SDK does before it sends one. */
  urlBytes: 16_000,
  uploadBytes: 64 * MIB,
  partBytes: 2048 * MIB,
  parts: 256,
  uploadsPerSave: 1024,
  tags: 32,
  volumes: 256,
  /** Each of `metadata`, `vars`, `notes` and `volumes`, as JSON. */
  fieldBytes: 64 * KIB,
  jsonDepth: 128,
  /** Values in a request body, not counting those inside `json` parts. */
  jsonValues: 300_000,
  /** Session ids, part and attachment names, keys, versions, tags and the short text fields. */
  nameCharacters: 512,
  /** Nested subgraphs make long namespaces. */
  namespaceCharacters: 2048,
  contentTypeCharacters: 255,
  deltaOps: 8192,
  /** The parts and attachments that one request may copy from. */
  sources: 1024,
  /** The separate ranges that one part may be made of. */
  partRanges: 50_000,
  attachmentsPerRequest: 1024,
  /** The checkpoints that one save may add attachments to. */
  attachmentKeysPerSave: 64,
  /** The keys and names of all the attachments in one request, as JSON. They travel to D1 as one value. */
  attachmentNameBytes: MIB,
  attachmentsPerCheckpoint: 10_000,
  /** The checkpoints of a moment that is forked, shared or exported. */
  momentCheckpoints: 2000,
  /** The parts and attachments of a moment that is shared. */
  sharedParts: 5000,
  leaseSeconds: 3600,
  pageItems: 100,
  /** The sessions of an owner that a list may sort by activity. No index does that, since each save would write to it. */
  sortedSessions: 50_000,
  /** The values that a `metadata` filter may compare for one page. */
  filterComparisons: 5_000_000,
  /** Content that `include` puts into one response. */
  inlineBytes: 4 * MIB,
  sessionDepth: 16,
  labels: 16,
  /** The labelled sessions that one request erases, not counting their sub-sessions and forks. */
  sessionsErased: 1000,
  tokenDepth: 8,
  /** Of a deployment. Full, they are the 1 TB that D1 allows an account. */
  databases: 100,
  /** Any lifetime or retention window: 100 years. */
  seconds: 100 * 365 * 86_400,
  maxCount: 1_000_000,
} as const;

/** A size as people write it in a limit: `16 MiB`. */
export function describeBytes(bytes: number): string {
  for (const [unit, size] of [
    ["GiB", 1024 * MIB],
    ["MiB", MIB],
    ["KiB", KIB],
  ] as const) {
    if (bytes >= size && bytes % size === 0) return `${bytes / size} ${unit}`;
  }
  return `${bytes} bytes`;
}
