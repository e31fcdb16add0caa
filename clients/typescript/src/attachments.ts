import type { MessageInitShape } from "@bufbuild/protobuf";
import { ConnectError } from "@connectrpc/connect";

import { Reason, type SendAttachmentRequestSchema } from "./api.js";
import { Calls, keyOrRandom } from "./calls.js";
import type { Paths, Source } from "./endpoint.js";
import { RefusedError } from "./errors.js";
import type { MessageRef, SendOptions, Sent } from "./messages.js";
import type { CallOptions } from "./options.js";
import { Scope } from "./scope.js";

const CHUNK_BYTES = 256 << 10;

/** What moving a file takes. */
export interface TransferOptions extends CallOptions {
  /**
   * Told how many bytes the daemon has: from this process when sending, from the relay when
   * reading. The count starts again if the daemon does. `transfer` events show the relay's side of
   * both.
   */
  onProgress?: ((done: number, total: number) => void) | undefined;
}

/** What else goes with a file. */
export interface AttachmentOptions extends SendOptions, TransferOptions {
  /** A caption. */
  text?: string | undefined;
  /** By default, the last part of the path, or the name of a `File`. */
  name?: string | undefined;
  /** Such as "image/png"; by default, a `Blob`'s type or else "application/octet-stream". */
  mediaType?: string | undefined;
}

type Upload = MessageInitShape<typeof SendAttachmentRequestSchema>;

/** Files that come with messages. They pass through in pieces, whatever their size. */
export class Attachments extends Calls {
  /** Sends the file at a path, these bytes, or a `Blob` such as a `File` that the user has picked. */
  async send(
    group: string,
    file: string | Uint8Array | Blob,
    options: AttachmentOptions = {},
  ): Promise<Sent> {
    const { text, replyTo, custom, mentions, silent } = options;
    const idempotencyKey = keyOrRandom(options.idempotencyKey);
    const message = { group, text, replyTo, custom, mentions, silent, idempotencyKey };
    const scope = new Scope(options.signal);
    async function* upload(source: Source): AsyncGenerator<Upload> {
      try {
        const { name = source.name, mediaType = source.mediaType } = options;
        yield { message, name, mediaType, size: BigInt(source.size) };
        let done = 0;
        for await (const data of source.read()) {
          yield { data };
          done += data.length;
          options.onProgress?.(done, Math.max(done, source.size));
        }
        yield { last: true };
      } catch (error) {
        // Thrown into the call, a failure of the file would pass for one of the daemon.
        if (!(error instanceof ConnectError)) scope.abort(error);
        throw error;
      }
    }
    try {
      const call = { name: "sendAttachment", request: message, signal: scope.signal } as const;
      const { id, seq, queued } = await this.channel.call(call, async (stub) => {
        // The file is looked at only now, when the call has its place among the group's sends.
        return stub.sendAttachment(upload(await this.#source(file)));
      });
      return { group, id, seq, queued };
    } finally {
      scope.abort();
    }
  }

  /** Gives the bytes of a message's file, which the daemon has first checked as a whole. */
  read(
    { group, id }: MessageRef,
    { onProgress, signal }: TransferOptions = {},
  ): AsyncGenerator<Uint8Array, void, undefined> {
    let given = 0;
    return this.channel.stream(
      { name: "readAttachment", resumes: true, signal },
      async function* (stub) {
        let skip = given;
        let reported = false;
        for await (const { kind } of stub.readAttachment({ group, message: id })) {
          if (kind.case === "progress") {
            reported = kind.value.done === kind.value.total;
            onProgress?.(Number(kind.value.done), Number(kind.value.total));
          } else if (kind.case === "data") {
            const fresh = kind.value.subarray(skip);
            skip -= kind.value.length - fresh.length;
            given += fresh.length;
            if (fresh.length > 0) yield fresh;
          }
        }
        // The daemon reports nothing for a file that it had already.
        if (!reported) onProgress?.(given, given);
      },
    );
  }

  /**
   * Saves a message's file in `folder`, which is made if need be, and gives its path. The name is
   * `name` or else the sender's, made harmless, and numbered if it is taken.
   */
  async save(
    message: MessageRef,
    folder: string,
    options: TransferOptions & { name?: string | undefined } = {},
  ): Promise<string> {
    const found = await this.api.getMessage({ group: message.group, message: message.id }, options);
    const attachment = found.message?.attachment;
    if (!attachment) throw new RefusedError(Reason.INVALID, "the message has no attachment");
    const name = options.name ?? attachment.name;
    return this.#paths.save(folder, name, this.read(message, options));
  }

  get #paths(): Paths {
    const { paths } = this.channel.endpoint;
    if (paths) return paths;
    throw new RefusedError(Reason.INVALID, "a browser has no paths: send a Blob, or use `read`");
  }

  async #source(file: string | Uint8Array | Blob): Promise<Source> {
    if (typeof file === "string") return this.#paths.open(file, CHUNK_BYTES);
    return file instanceof Blob ? fromBlob(file) : fromBytes(file);
  }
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
