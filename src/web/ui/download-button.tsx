import type { VNode } from "preact";
import { useTask } from "../lib/use-task.js";
import { ActionButton } from "./action-button.js";
import { showErrorToast, showToast } from "./toast.js";

/**
 * Makes the browser save a stream as a file. A plain link to the API could not send the token, so the page fetches the
 * bytes itself and links to a blob of them.
 */
async function saveFile(name: string, bytes: ReadableStream<Uint8Array>): Promise<void> {
  // The blob always has a generic type. If stored HTML kept its own type, a browser could open it as a page of this
  // origin, where its scripts could read the token.
  const blob = await new Response(bytes, { headers: { "content-type": "application/octet-stream" } }).blob();
  const link = document.createElement("a");
  link.href = URL.createObjectURL(blob);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

interface DownloadButtonProps {
  label: string;
  file: string;
  open(): Promise<ReadableStream<Uint8Array>>;
}

export function DownloadButton({ label, file, open }: DownloadButtonProps): VNode {
  const task = useTask();
  const download = async (): Promise<void> => {
    const name = file.replace(/[^\p{L}\p{N}._-]+/gu, "-").slice(-120);
    showToast(`Downloading ${name}`);
    await saveFile(name, await open());
  };
  return (
    <ActionButton
      icon="download"
      label={label}
      busy={task.busy}
      onClick={() => task.run(() => download().catch(showErrorToast))}
    />
  );
}
