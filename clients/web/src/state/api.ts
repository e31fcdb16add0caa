/** What the page talks to: the daemon that served it, or a device in this browser. */

import { type Client, Code, ConnectError } from "@connectrpc/connect";
import type { DaemonService, Event, Queued, Reason, RestoreResponse, Skipped } from "sheaf-api";

const RETRY_MS = 1000;

export type Api = Omit<Client<typeof DaemonService>, "sendAttachment" | "restore">;

/** A message as it goes to the daemon. */
export interface Outgoing {
  group: string;
  text: string;
  replyTo?: string | undefined;
  mentions?: string[] | undefined;
  idempotencyKey: string;
}

export interface Host {
  api: Api;
  /** Whether the device's keys are in this browser. */
  inBrowser: boolean;
  sendFile(message: Outgoing, file: File, signal: AbortSignal): Promise<{ id: string }>;
  restore(archive: Blob, passphrase: string): Promise<Pick<RestoreResponse, "messages">>;
  peers(): Promise<Peer[]>;
  /** Gives the events from now on, starting with a Connection, until the stream ends. */
  follow(handle: (event: Event) => void, signal: AbortSignal): Promise<void>;
  /** Why a call was refused. After any other failure, it may have taken effect. */
  refusal(error: unknown): Reason | undefined;
  /** Lets this tab in by the daemon's token. */
  unlock?(token: string): Promise<void>;
}

/** The daemon's answer to a request that it has accepted. */
export interface Outcome {
  /** Every answer has this, also one that has neither of the others. */
  $typeName?: string;
  queued?: Queued | undefined;
  skipped?: Skipped[];
  /** What else to tell the user. */
  note?: string;
  /** The group whose arrival makes that note untrue. */
  awaited?: string;
}

/** Another daemon's page, which has the same token. */
export interface Peer {
  name: string;
  origin: string;
}

/** An idempotency key. `randomUUID` is missing on a page beyond loopback without HTTPS. */
export function newKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/** By default, the wait before a call that got no answer is made again. */
export function pause(ms = RETRY_MS): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Gives nothing in place of one refusal. */
export async function unless<T>(
  host: Host,
  reason: Reason,
  call: Promise<T>,
): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (host.refusal(error) === reason) return undefined;
    throw error;
  }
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
