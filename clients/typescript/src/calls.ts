import { DaemonService } from "./api.js";
import type { Channel } from "./channel.js";
import type { Stub } from "./endpoint.js";
import { OutcomeUnknownError } from "./errors.js";
import type { CallOptions } from "./options.js";

type Request<Name extends keyof Stub> = Parameters<Stub[Name]>[0];

/** Every call of daemon.proto that takes one request, with the generated types. */
export type Api = {
  [Name in keyof Stub as Request<Name> extends AsyncIterable<unknown> ? never : Name]: (
    request: Request<Name>,
    options?: CallOptions,
  ) => ReturnType<Stub[Name]>;
};

/**
 * Builds the methods from the service's descriptor.
 * @internal
 */
export function createApi(channel: Channel): Api {
  const methods = DaemonService.methods.filter((it) => it.methodKind !== "client_streaming");
  const entries = methods.map((method) => {
    const name = method.localName as keyof Stub;
    const invoke = (given: { idempotencyKey?: string }, { signal }: CallOptions = {}): unknown => {
      const request = { ...given };
      if (method.input.field.idempotencyKey)
        request.idempotencyKey = keyOrRandom(given.idempotencyKey);
      const attempt = (stub: Stub): never =>
        (stub[name] as (request: object) => unknown)(request) as never;
      const call = { name, request, signal };
      return method.methodKind === "unary"
        ? channel.call(call, attempt)
        : channel.stream(call, attempt);
    };
    return [name, invoke];
  });
  return Object.fromEntries(entries) as Api;
}

/** A part of a client's methods. */
export abstract class Calls {
  readonly #channel: Channel;
  readonly #api: Api;

  /** @internal */
  constructor(channel: Channel, api: Api) {
    this.#channel = channel;
    this.#api = api;
  }

  /** @internal */
  protected get channel(): Channel {
    return this.#channel;
  }

  /** @internal */
  protected get api(): Api {
    return this.#api;
  }
}

/** An idempotency key, without which a call could not be repeated. */
export function keyOrRandom(chosen = ""): string {
  return chosen === "" ? crypto.randomUUID() : chosen;
}

/** An app's own data. An empty value removes its key, and keys that are absent stay as they are. */
export type State = Record<string, Uint8Array>;

/** An image as a request has it, in which `null` stands for none. */
export function imageField(data: Uint8Array | null | undefined): { data: Uint8Array } | undefined {
  return data === undefined ? undefined : { data: data ?? new Uint8Array() };
}

/** A field that the API promises, but that protobuf cannot require. */
export function present<T>(field: T | undefined): T {
  if (field !== undefined) return field;
  throw new OutcomeUnknownError(new Error("the daemon's answer is incomplete"));
}
