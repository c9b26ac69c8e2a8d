import type { VNode } from "preact";
import { useTask } from "../lib/use-task.js";
import { Action } from "./action-button.js";
import { announce, announceFailure } from "./toast.js";

/** A plain link cannot carry the token, so the page fetches the bytes and hands them to the browser. */
async function saveFile(name: string, bytes: ReadableStream<Uint8Array>): Promise<void> {
  // With its own type, stored HTML could be opened as a page of this origin.
  const blob = await new Response(bytes, { headers: { "content-type": "application/octet-stream" } }).blob();
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

interface DownloadProps {
  label: string;
  file: string;
  open(): Promise<ReadableStream<Uint8Array>>;
}

export function Download({ label, file, open }: DownloadProps): VNode {
  const task = useTask();
  const download = async (): Promise<void> => {
    const name = file.replace(/[^\p{L}\p{N}._-]+/gu, "-").slice(-120);
    announce(`Downloading ${name}`);
    await saveFile(name, await open());
  };
  return (
    <Action
      icon="download"
      label={label}
      busy={task.busy}
      onClick={() => task.run(() => download().catch(announceFailure))}
    />
  );
}
