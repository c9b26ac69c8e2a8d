export { ExactNumber } from "../formats/text/exact-numbers.js";
export { compareWorkspaces, type WorkspaceChange } from "../formats/workspace/compare.js";
export { parseWorkspaceIndex } from "../formats/workspace/index-file.js";
export { isWorkspacePart, workspacePartNames, workspaceVolumes } from "../formats/workspace/parts.js";
export type { WorkspaceFile, WorkspaceIndex } from "../formats/workspace/types.js";
export type { ArchiveFault, Import } from "../protocol/archives.js";
export type {
  Checkpoint,
  CheckpointDeletion,
  CheckpointFields,
  CheckpointPatch,
  Include,
  Lease,
  LeaseRequest,
  Moment,
  NoHeadReason,
  Part,
  Role,
  Volume,
} from "../protocol/checkpoints.js";
export type { Move } from "../protocol/databases.js";
export type { ChangeKind, Diff, Entry as DiffEntry, EntryChange, PartDiff, ValueChange } from "../protocol/diff.js";
export type { ErrorCode } from "../protocol/errors.js";
export type { ForkRequest } from "../protocol/fork.js";
export type { Health } from "../protocol/health.js";
export { LIMITS } from "../protocol/limits.js";
export type { Expiring, NewOwner, Owner, OwnerDeletion, OwnerRequest, OwnerUpdate, Usage } from "../protocol/owners.js";
export type {
  AttachmentInput,
  Attachments,
  AttachRequest,
  PartInput,
  SaveRequest,
  Source,
  Upload,
} from "../protocol/save.js";
export type {
  Labels,
  PolicyPreview,
  Retention,
  Session,
  SessionDeletion,
  SessionErasure,
  SessionStatus,
  SessionUpdate,
} from "../protocol/sessions.js";
export type { NewShare, Share, SharedCheckpoint, ShareRequest, ShareRevocation } from "../protocol/shares.js";
export type { DatabaseStatus, KeyStatus, Status } from "../protocol/status.js";
export type { SweepReport } from "../protocol/sweep.js";
export type { Identity, NewToken, Scope, Token, TokenRequest, TokenRevocation } from "../protocol/tokens.js";
export type { Page } from "../protocol/values.js";
export type { VerifyProblem, VerifyReport, VerifyRequest } from "../protocol/verify.js";
export {
  CairnError,
  type CairnErrorCode,
  CairnHttpError,
  CairnNetworkError,
  CairnTimeoutError,
  isCairnError,
} from "./base/errors.js";
export { Cairn, type CairnOptions } from "./cairn.js";
export type { AttachmentContent } from "./content/attachments.js";
export type { HeldPart, HeldParts } from "./content/cache.js";
export type { ContentSaveOptions, PartContent } from "./content/content.js";
export type { ResolveOptions } from "./content/resolve.js";
export type { ExportOptions, ImportOptions } from "./routes/archives.js";
export type {
  CheckpointListParams,
  DeleteOptions,
  DiffParams,
  ExpectedHeadOptions,
  IncludeParams,
} from "./routes/checkpoints.js";
export type { DeleteSessionOptions, Guards, LatestParams, SessionListParams } from "./routes/sessions.js";
export type { Uploaded } from "./routes/uploads.js";
export type { SessionHandle } from "./session/handle.js";
export type * from "./session/options.js";
export type { Fetch } from "./transport/attempt.js";
export type { ReadOptions } from "./transport/download.js";
export type { DryRunOptions, IdempotentOptions, RequestOptions } from "./transport/http.js";
export type { List, PageParams } from "./transport/list.js";
export type { RequestEvent } from "./transport/observe.js";
export type { ByteSource, Progress, ProgressOptions } from "./transport/streams.js";
