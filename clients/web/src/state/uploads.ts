/**
 * The calls that take a stream of requests. A page cannot stream to a server, so it posts all the
 * requests as one body. The browser reads the file from the disk as it goes.
 */

import type {
  DescMessage,
  DescMethodUnary,
  MessageInitShape,
  MessageShape,
} from "@bufbuild/protobuf";
import { create, toBinary } from "@bufbuild/protobuf";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { ConnectError } from "@connectrpc/connect";
import { type GrpcWebTransportOptions, createGrpcWebTransport } from "@connectrpc/connect-web";
import {
  DaemonService,
  RestoreRequestSchema,
  type RestoreResponse,
  SendAttachmentRequestSchema,
} from "sheaf-api";

import { uint32 } from "../media/bytes.js";
import type { Host } from "./api.js";

const PIECE_BYTES = 1 << 20;
/** Enough of an archive to try its passphrase on, and little enough for a socket to take at once. */
const START_BYTES = 64 << 10;
/** What the daemon says of requests that are in order as far as they go. */
const UNFINISHED = /ended before|cut short/;

export function uploads(options: GrpcWebTransportOptions): Pick<Host, "sendFile" | "restore"> {
  async function post<In extends DescMessage, Out extends DescMessage>(
    method: { input: In; output: Out },
    first: MessageInitShape<In>,
    rest: Blob[],
    signal?: AbortSignal,
  ): Promise<MessageShape<Out>> {
    const transport = createGrpcWebTransport({
      ...options,
      fetch: (url, init) =>
        fetch(url, { ...init, body: new Blob([init?.body as BlobPart, ...rest]) }),
    });
    const unary = method as DescMethodUnary<In, Out>;
    return (await transport.unary(unary, signal, undefined, undefined, first)).message;
  }

  /**
   * If the daemon refuses a large body before its end, the browser may see only a broken connection.
   * The start alone then gets the same refusal, and does nothing that the whole would not.
   */
  async function explained<T>(attempt: Promise<T>, startAlone: () => Promise<unknown>): Promise<T> {
    try {
      return await attempt;
    } catch (error) {
      if (!(ConnectError.from(error).cause instanceof TypeError)) throw error;
      await startAlone().catch((refusal: unknown) => {
        if (!UNFINISHED.test(ConnectError.from(refusal).rawMessage)) throw refusal;
      });
      throw error;
    }
  }

  return {
    sendFile(message, file, signal) {
      const schema = SendAttachmentRequestSchema;
      const first = { message, name: file.name, mediaType: file.type, size: BigInt(file.size) };
      const last = frame(toBinary(schema, create(schema, { last: true })));
      const rest = [...pieces(file, schema.field.data.number), last];
      const method = DaemonService.method.sendAttachment;
      return explained(post(method, first, rest, signal), () => post(method, first, [], signal));
    },
    restore(archive, passphrase) {
      const send = (data: Blob): Promise<RestoreResponse> =>
        post(
          DaemonService.method.restore,
          { passphrase },
          pieces(data, RestoreRequestSchema.field.data.number),
        );
      return explained(send(archive), () => send(archive.slice(0, START_BYTES)));
    },
  };
}

/** Requests that each have the next piece of a file in the field of this number. */
function pieces(file: Blob, field: number): Blob[] {
  return Array.from({ length: Math.ceil(file.size / PIECE_BYTES) }, (_, it) => {
    const piece = file.slice(it * PIECE_BYTES, (it + 1) * PIECE_BYTES);
    const start = new BinaryWriter().tag(field, WireType.LengthDelimited).uint32(piece.size);
    return frame(start.finish(), piece);
  });
}

/** One request, as gRPC frames it. */
function frame(...parts: BlobPart[]): Blob {
  const request = new Blob(parts);
  return new Blob([Uint8Array.of(0), uint32(request.size), request]);
}
