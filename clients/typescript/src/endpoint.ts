// What a client needs from its surroundings: `node/` and `browser/` each provide it.

import type { Client } from "@connectrpc/connect";

import type { DaemonService } from "./api.js";
import type { RefusedError } from "./errors.js";

export type Stub = Client<typeof DaemonService>;

/** A way to a daemon. In a browser, a worker plays the daemon's part. */
export interface Endpoint {
  /** The home's passphrase, as far as this client knows; empty if it has been removed. */
  passphrase?: string;
  /** Called when a daemon has ended that this client is to start again. */
  onExit?: () => void;
  /** A browser has no paths. */
  readonly paths?: Paths;
  /** Whether a call can choose one of many homes, which only a daemon has. */
  readonly choosesHomes?: boolean;
  connect(signal: AbortSignal): Promise<Connection>;
  close?(): Promise<void>;
}

/**
 * One connection to a daemon. It never dials again, so that a call that was not sent can be told
 * from one that was not answered.
 */
export interface Connection {
  readonly alive: boolean;
  /** The daemon's methods, for calls that end when `signal` aborts and have this place in a queue. */
  stub(signal: AbortSignal, order?: string, home?: string): Stub;
  /** Why a call was refused; nothing if it failed in another way, and so may have taken effect. */
  refusal(error: unknown): RefusedError | undefined;
  /** Whether a call failed because the daemon went away, so that another attempt may do better. */
  interrupted(error: unknown): boolean;
  close(): void;
}

/** Files that are named by a path. */
export interface Paths {
  open(path: string, chunkBytes: number): Promise<Source>;
  /** Writes a new file in `folder`, and gives its path. */
  save(folder: string, name: string, bytes: AsyncIterable<Uint8Array>): Promise<string>;
}

/** Bytes that can be read again for another attempt. */
export interface Source {
  name: string;
  size: number;
  mediaType?: string;
  read(): AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}
