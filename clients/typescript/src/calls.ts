import { randomUUID } from "node:crypto";

import type { Channel } from "./channel.js";
import { OutcomeUnknownError } from "./errors.js";

/** A part of a client's methods. */
export abstract class Calls {
  readonly #channel: Channel;

  /** @internal */
  constructor(channel: Channel) {
    this.#channel = channel;
  }

  /** @internal */
  protected get channel(): Channel {
    return this.#channel;
  }
}

/** An idempotency key, without which a call could not be repeated. */
export function keyOrRandom(chosen = ""): string {
  return chosen === "" ? randomUUID() : chosen;
}

/** A field that the API promises, but that protobuf cannot require. */
export function present<T>(field: T | undefined): T {
  if (field !== undefined) return field;
  throw new OutcomeUnknownError(new Error("the daemon's answer is incomplete"));
}
