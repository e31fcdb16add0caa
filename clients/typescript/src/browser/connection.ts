// A tab's end of a connection to the worker that has the home.

import { create, type DescMessage, type DescMethod } from "@bufbuild/protobuf";
import { fromBinary, type Message, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { Code, ConnectError, createClient, type Transport } from "@connectrpc/connect";

import { DaemonService, Reason } from "../api.js";
import type { Connection, Stub } from "../endpoint.js";
import { RefusedError } from "../errors.js";
import { onAbort, Scope, unlessAborted } from "../scope.js";
import { decodeRefusal, REQUEST_BYTES, tooLarge } from "../wire.js";
import { Bell, type Down, Port, type Up, WINDOW } from "./frames.js";
import { hold, newClientLock, watch } from "./locks.js";

/** Requests of one upload that the worker has yet to take. */
const AHEAD = 4;

type Request = MessageInitShape<DescMessage>;

export class WorkerConnection implements Connection {
  readonly #lifetime = new Scope();
  readonly #name = newClientLock();
  readonly #calls = new Map<number, (frame: Down) => void>();
  readonly #port: Port<Up, Down>;
  readonly #greeted: Promise<void>;
  #lastCall = 0;

  private constructor() {
    let greet: () => void;
    this.#greeted = new Promise((resolve) => (greet = resolve));
    this.#port = new Port(this.#name, (frames) => {
      greet();
      for (const frame of frames) this.#calls.get(frame.call)?.(frame);
    });
  }

  /** Connects to the worker that holds the lock `server`. Gives nothing if that has ended. */
  static async open(
    server: string,
    onExit: () => void,
    signal: AbortSignal,
  ): Promise<Connection | undefined> {
    const it = new WorkerConnection();
    const exit = (): void => {
      it.close();
      onExit();
    };
    await hold(it.#name, it.#lifetime.signal);
    watch(server, exit, it.#lifetime.signal);
    const lobby = new BroadcastChannel(server);
    const scope = new Scope(signal, it.#lifetime.signal);
    try {
      lobby.postMessage(it.#name);
      await unlessAborted(it.#greeted, scope.signal);
      return it;
    } catch {
      it.close();
      return undefined;
    } finally {
      scope.abort();
      lobby.close();
    }
  }

  get alive(): boolean {
    return !this.#lifetime.signal.aborted;
  }

  stub(signal: AbortSignal, order?: string): Stub {
    const about = (method: DescMethod): object => {
      return { method, service: method.parent, header: new Headers(), trailer: new Headers() };
    };
    const transport: Transport = {
      unary: async (method, _signal, _timeout, _header, input) => {
        let message: Message | undefined;
        for await (message of this.#call(method, [input], signal, order));
        return { ...about(method), stream: false, message } as never;
      },
      stream: (method, _signal, _timeout, _header, input) => {
        const message = this.#call(method, input, signal, order);
        return Promise.resolve({ ...about(method), stream: true, message } as never);
      },
    };
    return createClient(DaemonService, transport);
  }

  refusal(error: unknown): RefusedError | undefined {
    return error instanceof RefusedError ? error : undefined;
  }

  interrupted(): boolean {
    return !this.alive;
  }

  close(): void {
    this.#lifetime.abort(new ConnectError("the worker that had the home ended", Code.Unavailable));
    this.#port.close();
  }

  async *#call(
    method: DescMethod,
    requests: AsyncIterable<Request> | Iterable<Request>,
    signal: AbortSignal,
    order: string | undefined,
  ): AsyncGenerator<Message, void, undefined> {
    const [call, scope] = [++this.#lastCall, new Scope(signal, this.#lifetime.signal)];
    const [arrived, arrival, room] = [[] as Down[], new Bell(), new Bell()];
    let [ahead, ended] = [0, false];
    this.#calls.set(call, (frame) => {
      if (frame.kind === "more") ahead--;
      else arrived.push(frame);
      ended ||= frame.kind === "end" || frame.kind === "failed";
      arrival.ring();
      room.ring();
    });
    // This runs even if nobody reads on.
    onAbort(scope.signal, () => {
      this.#calls.delete(call);
      if (!ended) this.#port.send({ call, kind: "cancel" });
      arrival.ring();
      room.ring();
    });
    const feed = async (): Promise<void> => {
      const last = method.methodKind !== "client_streaming";
      for await (const request of requests) {
        this.#port.send({ call, kind: "request", bytes: encode(method, request), last });
        if (last) return;
        ahead++;
        await room.until(() => ahead < AHEAD || scope.signal.aborted);
        scope.signal.throwIfAborted();
      }
      this.#port.send({ call, kind: "end" });
    };
    try {
      scope.signal.throwIfAborted();
      this.#port.send({ call, kind: "start", method: method.name, order });
      feed().catch((error: unknown) => {
        scope.abort(error);
      });
      for (let read = 1; ; read++) {
        await arrival.until(() => arrived.length > 0 || scope.signal.aborted);
        const frame = arrived.shift();
        if (!frame) throw scope.signal.reason;
        if (frame.kind === "failed") {
          throw decodeRefusal(frame.refusal, frame.message) ?? new ConnectError(frame.message);
        }
        if (frame.kind !== "response") return;
        if (read % WINDOW === 0) this.#port.send({ call, kind: "more" });
        yield fromBinary(method.output, frame.bytes);
      }
    } finally {
      scope.abort();
    }
  }
}

function encode({ input }: DescMethod, request: Request): Uint8Array {
  let bytes: Uint8Array;
  try {
    bytes = toBinary(input, create(input, request));
  } catch (error) {
    throw new RefusedError(Reason.INVALID, ConnectError.from(error).rawMessage);
  }
  if (bytes.length > REQUEST_BYTES) throw tooLarge();
  return bytes;
}
