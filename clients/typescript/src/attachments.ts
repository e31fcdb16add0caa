import type { MessageInitShape } from "@bufbuild/protobuf";

import { Reason, type SendAttachmentRequestSchema } from "./api.js";
import { Calls, keyOrRandom } from "./calls.js";
import { RefusedError } from "./errors.js";
import { type FileInput, pathsOf, type TransferOptions, upload } from "./files.js";
import type { MessageRef, SendOptions, Sent } from "./messages.js";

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
  async send(group: string, file: FileInput, options: AttachmentOptions = {}): Promise<Sent> {
    const { text, replyTo, custom, mentions, silent } = options;
    const idempotencyKey = keyOrRandom(options.idempotencyKey);
    const message = { group, text, replyTo, custom, mentions, silent, idempotencyKey };
    const { id, seq, queued } = await upload(this.channel, {
      name: "sendAttachment",
      request: message,
      signal: options.signal,
      onProgress: options.onProgress,
      file,
      first: (source): Upload => {
        const { name = source.name, mediaType = source.mediaType } = options;
        return { message, name, mediaType, size: BigInt(source.size) };
      },
      last: { last: true },
      send: (stub, requests) => stub.sendAttachment(requests),
    });
    return { group, id, seq, queued };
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
    return pathsOf(this.channel).save(folder, name, this.read(message, options));
  }
}
