import { createHash } from "node:crypto";
import { tarHeader } from "../../src/cli/workspace/stored/tar.js";
import { formatWorkspaceIndex } from "../../src/formats/workspace/index-file.js";
import { WORKSPACE_INDEX_TYPE } from "../../src/formats/workspace/parts.js";
import { layOutWorkspace } from "../../src/formats/workspace/tar-layout.js";

/** The parts of a save that holds these files, by path, as the volume `workspace`. */
export function workspaceParts(files, header = { skipped: [] }) {
  const entries = Object.keys(files)
    .sort()
    .map((path) => ({
      path,
      mode: 0o644,
      size: Buffer.byteLength(files[path]),
      sha256: createHash("sha256").update(files[path]).digest("hex"),
    }));
  const index = layOutWorkspace(header, entries);
  const tar = Buffer.alloc(index.tarSize);
  for (const file of index.files) {
    tar.set(tarHeader(file), file.start);
    tar.set(Buffer.from(files[file.path]), file.offset);
  }
  return {
    "workspace.tar": { base64: tar.toString("base64"), contentType: "application/x-tar" },
    "workspace.tar.index": { text: formatWorkspaceIndex(index), contentType: WORKSPACE_INDEX_TYPE },
  };
}
