import http2 from "node:http2";
import type { Socket } from "node:net";

import { Code, ConnectError, createClient, type Transport } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";

import { DaemonService, Reason } from "../api.js";
import type { Connection, Stub } from "../endpoint.js";
import { RefusedError } from "../errors.js";
import { decodeRefusal, REQUEST_BYTES, tooLarge } from "../wire.js";

const ORIGIN = "http://localhost";
/** How far the daemon may run ahead of a stream's reader. */
const WINDOW_BYTES = 1 << 20;
/** Node.js resets streams while more than this waits to be written; its default is only 10. */
const SESSION_MEGABYTES = 4096;

/** gRPC on a socket. It keeps the process alive only while a call is under way. */
export class GrpcConnection implements Connection {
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

  stub(signal: AbortSignal, order?: string, home?: string): Stub {
    const metadata = { "sheaf-order": order, "sheaf-home": home };
    return createClient(DaemonService, this.transport(signal, metadata));
  }

  /** For calls that have this metadata, and end when `signal` aborts. */
  transport(signal: AbortSignal, metadata: http2.OutgoingHttpHeaders = {}): Transport {
    return createGrpcTransport({
      baseUrl: ORIGIN,
      acceptCompression: [],
      writeMaxBytes: REQUEST_BYTES,
      sessionManager: {
        authority: ORIGIN,
        request: (method, path, headers) =>
          new Promise((resolve) => {
            resolve(
              this.#request({ ...headers, ...metadata, ":method": method, ":path": path }, signal),
            );
          }),
        notifyResponseByteRead: () => undefined,
      },
    });
  }

  refusal(error: unknown): RefusedError | undefined {
    return error instanceof ConnectError ? refusal(error) : undefined;
  }

  interrupted(error: unknown): boolean {
    if (!(error instanceof ConnectError)) return false;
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

/** Gives a token without the spaces and line breaks around it. */
export function checkToken(token: string): string {
  if (/^[ -~]+$/.test(token.trim())) return token.trim();
  throw new RefusedError(Reason.UNAUTHENTICATED, "the token must be one line of ASCII text");
}

function refusal(error: ConnectError): RefusedError | undefined {
  const trailer = error.metadata.get("sheaf-refusal-bin");
  if (trailer !== null) return decodeRefusal(Buffer.from(trailer, "base64"), error.rawMessage);
  if (error.metadata.has("grpc-status")) return undefined;
  // The request could not be written, which Connect reports only in words.
  if (error.rawMessage.includes("writeMaxBytes")) return tooLarge();
  const malformed = /^serialize binary: (.*)/s.exec(error.rawMessage)?.[1];
  return malformed === undefined ? undefined : new RefusedError(Reason.INVALID, malformed);
}
