import http2 from "node:http2";
import type { Socket } from "node:net";

import { fromBinary } from "@bufbuild/protobuf";
import { type Client, Code, type ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";

import { DaemonService, Reason, RefusalSchema } from "./api.js";
import { RefusedError } from "./errors.js";
import { keepByteOrderMarks } from "./text.js";

keepByteOrderMarks();

export type Stub = Client<typeof DaemonService>;

const ORIGIN = "http://localhost";
const REQUEST_BYTES = 4 << 20;
/** How far the daemon may run ahead of a stream's reader. */
const WINDOW_BYTES = 1 << 20;
/** Node.js resets streams while more than this waits to be written; its default is only 10. */
const SESSION_MEGABYTES = 4096;

/**
 * One connection to a daemon. It never dials again, so that a call that was not sent can be told
 * from one that was not answered. It keeps the process alive only while a call is under way.
 */
export class Connection {
  readonly #session: http2.ClientHttp2Session;
  readonly #headers: http2.OutgoingHttpHeaders;
  #streams = 0;

  constructor(socket: Socket, token?: string) {
    this.#headers = token === undefined ? {} : { authorization: `Bearer ${token}` };
    this.#session = http2.connect(ORIGIN, {
      createConnection: () => socket,
      maxSessionMemory: SESSION_MEGABYTES,
      settings: { initialWindowSize: WINDOW_BYTES },
    });
    this.#session.once("connect", () => {
      if (this.alive) this.#session.setLocalWindowSize(WINDOW_BYTES);
    });
    // Each call under way gets the error too.
    this.#session.on("error", () => undefined);
  }

  get alive(): boolean {
    return !this.#session.closed && !this.#session.destroyed;
  }

  /** The daemon's methods, for calls that end when `signal` aborts and have this place in a queue. */
  stub(signal: AbortSignal, order?: string): Stub {
    const transport = createGrpcTransport({
      baseUrl: ORIGIN,
      acceptCompression: [],
      writeMaxBytes: REQUEST_BYTES,
      sessionManager: {
        authority: ORIGIN,
        request: (method, path, headers) =>
          new Promise((resolve) => {
            resolve(
              this.#request(
                { ...headers, "sheaf-order": order, ":method": method, ":path": path },
                signal,
              ),
            );
          }),
        notifyResponseByteRead: () => undefined,
      },
    });
    return createClient(DaemonService, transport);
  }

  /** Whether a call failed because the daemon went away, so that another attempt may do better. */
  interrupted(error: ConnectError): boolean {
    if (error.metadata.has("grpc-status")) return error.code === Code.Unavailable;
    return !this.alive || [Code.Unavailable, Code.Aborted, Code.Canceled].includes(error.code);
  }

  close(): void {
    this.#session.destroy();
  }

  #request(headers: http2.OutgoingHttpHeaders, signal: AbortSignal): http2.ClientHttp2Stream {
    signal.throwIfAborted();
    const stream = this.#session.request({ ...headers, ...this.#headers }, { signal });
    if (this.#streams++ === 0) this.#session.ref();
    return stream.once("close", () => {
      if (--this.#streams === 0) this.#session.unref();
    });
  }
}

/** Why the call was refused; nothing if it failed in another way, and so may have taken effect. */
export function refusal(error: ConnectError): RefusedError | undefined {
  const trailer = error.metadata.get("sheaf-refusal-bin");
  if (trailer !== null) {
    const details = fromBinary(RefusalSchema, Buffer.from(trailer, "base64"));
    const { reason, candidates, group, messageId } = details;
    if (reason === Reason.UNSPECIFIED) return undefined;
    return new RefusedError(reason, error.rawMessage, candidates, group || undefined, messageId);
  }
  if (error.metadata.has("grpc-status")) return undefined;
  // The request could not be written, which Connect reports only in words.
  if (error.rawMessage.includes("writeMaxBytes")) {
    return new RefusedError(Reason.LIMIT, "a request has at most 4 MiB");
  }
  const malformed = /^serialize binary: (.*)/s.exec(error.rawMessage)?.[1];
  return malformed === undefined ? undefined : new RefusedError(Reason.INVALID, malformed);
}
