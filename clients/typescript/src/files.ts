// What the calls that take or give a file have in common.

import { ConnectError } from "@connectrpc/connect";

import { Reason } from "./api.js";
import type { Call, Channel } from "./channel.js";
import type { Paths, Source, Stub } from "./endpoint.js";
import { RefusedError } from "./errors.js";
import type { CallOptions } from "./options.js";
import { Scope } from "./scope.js";

const CHUNK_BYTES = 256 << 10;

/** The file at a path, these bytes, or a `Blob` such as a `File` that the user has picked. */
export type FileInput = string | Uint8Array | Blob;

/** What moving a file takes. */
export interface TransferOptions extends CallOptions {
  /**
   * Told how many bytes the daemon has: from this process when sending, from the relay when
   * reading. The count starts again if the daemon does. `transfer` events show the relay's side of
   * both.
   */
  onProgress?: ((done: number, total: number) => void) | undefined;
}

/** A call whose requests carry a file. */
interface Upload<Request, Response> extends Call, TransferOptions {
  file: FileInput;
  first: (source: Source) => Request;
  last?: Request;
  send: (stub: Stub, requests: AsyncIterable<Request | { data: Uint8Array }>) => Promise<Response>;
}

/**
 * Makes the call. Each attempt reads the file from its start.
 * @internal
 */
export async function upload<Request, Response>(
  channel: Channel,
  { file, first, last, send, onProgress, ...call }: Upload<Request, Response>,
): Promise<Response> {
  const scope = new Scope(call.signal);
  async function* requests(source: Source): AsyncGenerator<Request | { data: Uint8Array }> {
    try {
      yield first(source);
      let done = 0;
      for await (const data of source.read()) {
        yield { data };
        done += data.length;
        onProgress?.(done, Math.max(done, source.size));
      }
      if (last) yield last;
    } catch (error) {
      // Thrown into the call, a failure of the file would pass for one of the daemon.
      if (!(error instanceof ConnectError)) scope.abort(error);
      throw error;
    }
  }
  try {
    return await channel.call({ ...call, signal: scope.signal }, async (stub) => {
      // The file is looked at only now, when the call has its place among the group's sends.
      return send(stub, requests(await open(channel, file)));
    });
  } finally {
    scope.abort();
  }
}

/** @internal */
export function pathsOf({ endpoint }: Channel): Paths {
  if (endpoint.paths) return endpoint.paths;
  throw new RefusedError(Reason.INVALID, "a browser has no paths: give a Blob, or read the bytes");
}

async function open(channel: Channel, file: FileInput): Promise<Source> {
  if (typeof file === "string") return pathsOf(channel).open(file, CHUNK_BYTES);
  return file instanceof Blob ? fromBlob(file) : fromBytes(file);
}

function fromBlob(blob: Blob): Source {
  return {
    name: blob instanceof File ? blob.name : "attachment",
    size: blob.size,
    mediaType: blob.type,
    async *read() {
      for (let at = 0; at < blob.size; at += CHUNK_BYTES) {
        yield new Uint8Array(await blob.slice(at, at + CHUNK_BYTES).arrayBuffer());
      }
    },
  };
}

function fromBytes(bytes: Uint8Array): Source {
  return {
    name: "attachment",
    size: bytes.length,
    *read() {
      for (let at = 0; at < bytes.length; at += CHUNK_BYTES) {
        yield bytes.subarray(at, at + CHUNK_BYTES);
      }
    },
  };
}
