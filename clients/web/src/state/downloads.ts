/** Bytes that come from the daemon, and saving them as a file. */

import type { Message } from "sheaf-api";

import type { Api } from "./api.js";

/** A download may start a moment after its link is clicked. */
const LINGER_MS = 60_000;

type Pieces = AsyncIterable<{ data: Uint8Array }>;

export async function* attachment(api: Api, message: Message, signal?: AbortSignal): Pieces {
  const request = { group: message.group, message: message.id };
  for await (const { kind } of api.readAttachment(request, { signal })) {
    if (kind.case === "data") yield { data: kind.value };
  }
}

/** A sender's media type is ignored, so that the browser never renders the file. */
export async function collect(pieces: Pieces): Promise<Blob> {
  const parts = [];
  // As a Blob, a piece may be kept on the disk.
  for await (const { data } of pieces) parts.push(new Blob([data.slice()]));
  return new Blob(parts, { type: "application/octet-stream" });
}

export async function save(name: string, pieces: Pieces): Promise<void> {
  const href = URL.createObjectURL(await collect(pieces));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), LINGER_MS);
}
