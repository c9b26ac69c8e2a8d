import type { UploadedBytes } from "../storage/adopt-uploads.js";
import { addPiece, logRecipe, type Recipe } from "../storage/recipes.js";
import type { UploadRow } from "./uploads.js";

/** The bytes that a save adds to a log for one part. */
export interface NewBytes {
  /** The bytes in the order that the client gave them. Its addresses count from the first byte that is added. */
  recipe: Recipe;
  forLog: Uint8Array | UploadedBytes;
  /** The ids of the uploads that hold them. */
  uploads: string[];
}

export function newBytesInline(bytes: Uint8Array): NewBytes {
  return { recipe: logRecipe(0, bytes.length), forLog: bytes, uploads: [] };
}

/**
 * An upload that is named twice is stored once. Set `partlyDead` if the part will not use all their bytes, so that the
 * sweep scrubs the rest.
 */
export function newBytesInUploads(rows: UploadRow[], partlyDead: boolean): NewBytes {
  const starts = new Map<UploadRow, number>();
  const recipe: Recipe = [];
  let end = 0;
  for (const row of rows) {
    if (!starts.has(row)) {
      starts.set(row, end);
      end += row.size;
    }
    addPiece(recipe, false, starts.get(row) as number, row.size);
  }
  const uploads = [...starts.keys()];
  return { recipe, forLog: { uploads, partlyDead }, uploads: uploads.map((upload) => upload.id) };
}

export function newBytesOf(content: Uint8Array | UploadRow[]): NewBytes {
  return Array.isArray(content) ? newBytesInUploads(content, false) : newBytesInline(content);
}
