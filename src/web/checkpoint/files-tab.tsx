import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { type WorkspaceFile, type WorkspaceIndex, workspacePartNames } from "../../client/index.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { compareSaves } from "../../formats/workspace/compare.js";
import { FilePatch } from "../compare/file-patch.js";
import { type CheckpointContents, type ParentContents, parentKey } from "../data/contents.js";
import { UTF8 } from "../data/text.js";
import { describeReason, MAX_FILE_BYTES, readFileText, readWorkspaceIndex } from "../data/workspace.js";
import { formatCount } from "../lib/numbers.js";
import { printable } from "../lib/printable.js";
import { SELECTION_DELAY_MS, useLoad } from "../lib/use-load.js";
import { Collapsible } from "../ui/collapsible.js";
import { DownloadButton } from "../ui/download-button.js";
import { Loaded } from "../ui/load-states.js";
import { Scroller } from "../ui/scroller.js";
import { TruncatedList } from "../ui/truncated-list.js";
import { Code } from "../ui/truncated-text.js";

interface VolumeProps {
  contents: CheckpointContents;
  parent: ParentContents;
  volume: string;
}

function FileText({ contents, volume, file }: Omit<VolumeProps, "parent"> & { file: WorkspaceFile }): VNode {
  const load = useLoad(file.sha256, async (signal) => (await readFileText(contents, volume, file, signal)) ?? null);
  return (
    <Loaded load={load} what="the file">
      {(decoded) => (
        <>
          {decoded && decoded.encoding !== UTF8 && <p class="muted">Read as {decoded.encoding}.</p>}
          {decoded ? <Code text={decoded.text || "(empty)"} lines={400} /> : <p class="muted">A binary file.</p>}
          {decoded && file.size > MAX_FILE_BYTES && (
            <p class="muted">Download it to see past {formatBytes(MAX_FILE_BYTES)}.</p>
          )}
        </>
      )}
    </Loaded>
  );
}

interface FileBrowserProps extends VolumeProps {
  index: WorkspaceIndex;
  /** The parent checkpoint's index of the same volume, if it could be read. */
  before?: WorkspaceIndex;
  /** The path of the open file. */
  path?: string;
  hrefOfFile(path: string): string;
  picker: VNode;
}

function FileBrowser({ contents, parent, volume, index, before, path, hrefOfFile, picker }: FileBrowserProps): VNode {
  const [filter, setFilter] = useState("");
  const { changeOf, paths, firstChanged } = useMemo(() => {
    const changes = before ? compareSaves(before, index) : [];
    const changeOf = new Map(changes.map((change) => [change.path, change]));
    const others = index.files.map((file) => file.path).filter((name) => !changeOf.has(name));
    return { changeOf, paths: [...changeOf.keys(), ...others], firstChanged: changes[0]?.path };
  }, [before, index]);
  const filterText = filter.trim().toLowerCase();
  const matching = paths.filter((name) => name.toLowerCase().includes(filterText));
  const open = path ?? firstChanged;
  const file = index.files.find((candidate) => candidate.path === open);
  const change = changeOf.get(open ?? "");
  const { git, skipped } = index;

  const fileLink = (name: string): VNode => {
    const { change: kind, reason } = changeOf.get(name) ?? {};
    const slash = name.lastIndexOf("/") + 1;
    return (
      <a key={name} href={hrefOfFile(name)} aria-current={name === open} title={name}>
        <span class="file-folder">{printable(name.slice(0, slash))}</span>
        <span class="file-name">{printable(name.slice(slash))}</span>
        {kind && <span class={`badge end ${reason ? "warn" : kind}`}>{kind}</span>}
      </a>
    );
  };
  return (
    <>
      <div class="toolbar">
        {picker}
        <span class="muted">
          {formatCount(index.files.length, "file")}
          {before && `, ${changeOf.size.toLocaleString("en")} changed since the parent`}
          {!before &&
            parent !== "none" &&
            parent !== "unshared" &&
            ". Its parent's could not be read, so none is marked as changed."}
        </span>
        {git && (
          <span class="muted mono end">
            {printable(git.branch ?? "detached")} {git.commit?.slice(0, 7)}
          </span>
        )}
      </div>
      <div class="files">
        <div class="file-list">
          <input
            type="search"
            aria-label="Filter files"
            placeholder="Filter files"
            value={filter}
            onInput={(event) => setFilter(event.currentTarget.value)}
          />
          <nav class="scroll" aria-label="Files">
            <TruncatedList of={matching} step={200}>
              {fileLink}
            </TruncatedList>
            {matching.length === 0 && <p class="muted">No file matches.</p>}
            {skipped.length > 0 && (
              <Collapsible summary={<span class="muted">{formatCount(skipped.length, "file")} left out</span>}>
                {() => (
                  <TruncatedList of={skipped}>
                    {(skippedFile) => (
                      <p key={skippedFile.path} class="muted small">
                        {printable(`${skippedFile.path}: ${describeReason(skippedFile.reason)}`)}
                      </p>
                    )}
                  </TruncatedList>
                )}
              </Collapsible>
            )}
          </nav>
        </div>
        <Scroller label="File" class="file-view">
          {!file && !change && (
            <p class="state">
              {open ? "This checkpoint has no such file. Choose another." : "Choose a file to read it."}
            </p>
          )}
          {(file ?? change) && (
            <div class="file-header">
              <h3>{printable(open ?? "")}</h3>
              {file && <span class="muted end">{formatBytes(file.size)}</span>}
              {file && file.target === undefined && (
                <DownloadButton
                  label="Download"
                  file={file.path.slice(file.path.lastIndexOf("/") + 1)}
                  open={() =>
                    contents.stream(workspacePartNames(volume).tar, {
                      offset: file.offset,
                      length: file.size,
                      sha256: file.sha256,
                    })
                  }
                />
              )}
            </div>
          )}
          {change && change.change !== "added" && typeof parent !== "string" && (
            <FilePatch from={parent} to={contents} volume={volume} change={change} />
          )}
          {change?.before && file && <h3 class="file-whole">The whole file</h3>}
          {file && <FileText key={file.path} contents={contents} volume={volume} file={file} />}
        </Scroller>
      </div>
    </>
  );
}

export function FilesTab(props: Omit<FileBrowserProps, "index" | "before">): VNode {
  const { contents, parent, volume } = props;
  const load = useLoad(
    JSON.stringify([contents.key, parentKey(parent), volume]),
    (signal) =>
      Promise.all([
        readWorkspaceIndex(contents, volume, signal),
        // If the parent's index cannot be read, the files are still shown, with none marked as changed.
        typeof parent === "string" ? undefined : readWorkspaceIndex(parent, volume, signal).catch(() => undefined),
      ]),
    SELECTION_DELAY_MS,
  );
  return (
    <Loaded load={load} what="the files">
      {([index, before]) => <FileBrowser {...props} index={index} before={before} />}
    </Loaded>
  );
}
