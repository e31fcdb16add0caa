import { MethodOptions_IdempotencyLevel as Level } from "@bufbuild/protobuf/wkt";
import { ConnectError } from "@connectrpc/connect";

import { DaemonService, Reason } from "./api.js";
import type { Connection, Endpoint, Stub } from "./endpoint.js";
import {
  ClosedError,
  OutcomeUnknownError,
  RefusedError,
  StartError,
  UnavailableError,
} from "./errors.js";
import type { CallOptions } from "./options.js";
import { type Place, Queue } from "./order.js";
import { Scope, sleep, unlessAborted } from "./scope.js";

const CONNECT_MS = 60_000;
const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2_000;

/** A call. Its entry in daemon.proto decides whether it is repeated, and whether it is ordered. */
export interface Call extends CallOptions {
  name: keyof Stub;
  request?: { group?: string; idempotencyKey?: string };
  /** Whether an attempt at a stream carries on where the last one broke off. */
  resumes?: boolean;
  /** Whether to wait without end for a daemon that somebody else must start. */
  endless?: boolean;
}

/** One of a daemon's further homes. */
interface Further {
  /** The channel to the daemon's own home, which has the connection. */
  root: Channel;
  name: string;
  passphrase: string | undefined;
}

/** Makes calls on whichever connection is alive, and repeats them where that is safe. */
export class Channel {
  readonly endpoint: Endpoint;
  readonly #retryMs: number;
  readonly #further: Further | undefined;
  readonly #lifetime: Scope;
  readonly #queues: Map<string, Queue>;
  #connection?: Connection;
  #connecting?: Promise<Connection>;
  #restart?: AbortSignal;

  constructor(endpoint: Endpoint, retryMs = 30_000, further?: Further) {
    if (!(retryMs >= 0)) throw new RefusedError(Reason.INVALID, "retryMs must be 0 or more");
    this.endpoint = endpoint;
    this.#retryMs = retryMs;
    this.#further = further;
    this.#lifetime = further ? further.root.#lifetime : new Scope();
    this.#queues = further ? further.root.#queues : new Map<string, Queue>();
    if (further) return;
    // The device is to stay online while the app makes no call. The next call reports a failure.
    endpoint.onExit = () => {
      // Unlike `setTimeout`, this keeps no process alive.
      this.#restart = AbortSignal.timeout(LONGEST_PAUSE_MS);
      this.#restart.onabort = () => void this.connect().catch(() => undefined);
    };
  }

  get closed(): boolean {
    return this.#lifetime.signal.aborted;
  }

  /** The home's passphrase, as far as this client knows; empty if it has been removed. */
  get passphrase(): string | undefined {
    return (this.#further ?? this.endpoint).passphrase;
  }

  notePassphrase(passphrase: string): void {
    (this.#further ?? this.endpoint).passphrase = passphrase;
  }

  /** A channel to a further home, which shares the connection and the queues. */
  choosing(name: string, passphrase = this.passphrase): Channel {
    if (!this.endpoint.choosesHomes) {
      throw new RefusedError(Reason.INVALID, "in a browser, `open` gives each home");
    }
    // From untyped code, a variable that is not set must not choose the daemon's own home.
    if (typeof name !== "string" || !/^[!-~]+$/.test(name)) {
      const rule = "a home's name has only ASCII letters, digits and punctuation";
      throw new RefusedError(Reason.INVALID, rule);
    }
    const root = this.#further?.root ?? this;
    return new Channel(this.endpoint, this.#retryMs, { root, name, passphrase });
  }

  /** Gives the connection, after at most one attempt to make it. Callers share that attempt. */
  async connect(signal: AbortSignal = this.#lifetime.signal): Promise<Connection> {
    if (this.#further) return this.#further.root.connect(signal);
    signal.throwIfAborted();
    if (this.#connection?.alive) return this.#connection;
    this.#connecting ??= this.#dial().finally(() => (this.#connecting = undefined));
    return unlessAborted(this.#connecting, signal);
  }

  /** Gives the answer of the first attempt that gets one. */
  async call<T>(call: Call, attempt: (stub: Stub) => Promise<T>): Promise<T> {
    const answers = this.stream(call, async function* (stub) {
      yield await attempt(stub);
    });
    for await (const answer of answers) return answer;
    throw new Error("unreachable: each attempt yields or throws");
  }

  /** Gives what `attempt` gives. This is the one place where calls are repeated. */
  async *stream<T>(
    { name, request = {}, resumes, endless, signal }: Call,
    attempt: (stub: Stub) => AsyncIterable<T>,
  ): AsyncGenerator<T, void, undefined> {
    const { idempotency, methodKind } = DaemonService.method[name];
    const repeatable = idempotency !== Level.IDEMPOTENCY_UNKNOWN || Boolean(request.idempotencyKey);
    const streams = methodKind === "server_streaming";
    const harmless = idempotency === Level.NO_SIDE_EFFECTS || (repeatable && streams);
    const place = harmless || streams ? undefined : this.#enter(request.group, methodKind);
    let unknown: OutcomeUnknownError | undefined;
    let [failures, deadline, spent] = [0, 0, false];
    try {
      for (;;) {
        const scope = new Scope(signal, this.#lifetime.signal);
        let connection: Connection | undefined;
        try {
          if (place?.admitted) await unlessAborted(place.admitted, scope.signal);
          if (failures > 0) await pause(failures, scope.signal);
          connection = await this.connect(scope.signal);
          const stub = connection.stub(scope.signal, place?.metadata(), this.#further?.name);
          for await (const item of attempt(stub)) {
            scope.signal.throwIfAborted();
            [failures, spent] = [0, !resumes];
            yield item;
          }
          return;
        } catch (caught) {
          signal?.throwIfAborted();
          let [error, again] = [caught, caught instanceof UnavailableError];
          const refused = connection?.refusal(caught);
          if (refused?.reason === Reason.OUT_OF_ORDER) {
            failures = 0;
            continue;
          } else if (refused) {
            if (refused.reason !== Reason.STOPPING) throw refused;
            [error, again] = [refused, true];
          } else if (connection && (caught instanceof ConnectError || this.closed)) {
            const cause = (this.closed ? this.#lifetime.signal.reason : caught) as Error;
            if (!harmless) unknown = new OutcomeUnknownError(cause, request.idempotencyKey);
            error = this.closed ? cause : new UnavailableError(cause.message, { cause });
            again = repeatable && connection.interrupted(caught);
          }
          if (failures++ === 0) deadline = performance.now() + this.#retryMs;
          const patient =
            performance.now() < deadline || (endless && !(error instanceof StartError));
          // That the last attempt did nothing says nothing about an earlier one.
          if (!again || !patient || spent || this.closed) throw unknown ?? error;
        } finally {
          scope.abort();
        }
      }
    } finally {
      place?.leave();
    }
  }

  async close(): Promise<void> {
    if (this.#further) return;
    this.#lifetime.abort(new ClosedError("the client is closed"));
    await this.#connecting?.catch(() => undefined);
    this.#connection?.close();
    await this.endpoint.close?.();
  }

  #enter(group: string | undefined, kind: string): Place | undefined {
    if (group === undefined) return undefined;
    const key = `${this.#further?.name ?? ""} ${group}`;
    const queue = this.#queues.get(key) ?? new Queue();
    this.#queues.set(key, queue);
    return queue.enter(kind === "client_streaming");
  }

  async #dial(): Promise<Connection> {
    const scope = new Scope(this.#lifetime.signal);
    const timer = setTimeout(() => {
      scope.abort(new UnavailableError("the daemon did not answer within a minute"));
    }, CONNECT_MS);
    try {
      return (this.#connection = await this.endpoint.connect(scope.signal));
    } finally {
      clearTimeout(timer);
      scope.abort();
    }
  }
}

function pause(failures: number, signal: AbortSignal): Promise<void> {
  const longest = Math.min(FIRST_PAUSE_MS * 2 ** (failures - 1), LONGEST_PAUSE_MS);
  return sleep((longest * (1 + Math.random())) / 2, signal);
}
