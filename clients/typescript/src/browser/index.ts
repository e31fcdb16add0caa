import { Reason } from "../api.js";
import { attach } from "../attach.js";
import type { Client } from "../client.js";
import { RefusedError } from "../errors.js";
import type { OpenOptions } from "../options.js";
import { OriginEndpoint } from "./endpoint.js";

export * from "../exports.js";

/**
 * Opens the home of this name in the origin's storage. All tabs that open it share one device,
 * which runs in a worker of one of them.
 */
export async function open(home: string, options: OpenOptions = {}): Promise<Client> {
  return attach(new OriginEndpoint(home, options.passphrase), options);
}

/** A page cannot speak gRPC to a daemon. */
export function connect(): Promise<Client> {
  const problem = "a page cannot connect to a daemon; `open` gives it a device of its own";
  return Promise.reject(new RefusedError(Reason.INVALID, problem));
}
