/** What the page talks to: the daemon that served it, or a device in this browser. */

import { type Client, Code, ConnectError } from "@connectrpc/connect";
import type { DaemonService, Queued, Skipped } from "sheaf-api";
import type { Client as Device } from "sheaf-client";

export type Api = Omit<Client<typeof DaemonService>, "sendAttachment">;

export interface Host {
  api: Api;
  /** Set if the device is in this browser, where no command line can do what the page does not. */
  device?: Device;
  peers(): Promise<Peer[]>;
  /** Lets this tab in by the daemon's token. */
  unlock?(token: string): Promise<void>;
}

/** The daemon's answer to a request that it has accepted. */
export interface Outcome {
  /** Every answer has this, also one that has neither of the others. */
  $typeName?: string;
  queued?: Queued | undefined;
  skipped?: Skipped[];
}

/** Another daemon's page, which has the same token. */
export interface Peer {
  name: string;
  origin: string;
}

export function isWrongToken(error: unknown): boolean {
  return ConnectError.from(error).code === Code.Unauthenticated;
}

/** Why a call failed, as a sentence. */
export function explain(error: unknown): string {
  const { rawMessage, cause } = ConnectError.from(error);
  if (cause instanceof TypeError) return "The daemon does not answer.";
  return `${rawMessage.charAt(0).toUpperCase()}${rawMessage.slice(1)}`;
}
