/** The connection to the daemon that served the page. */

import { type Client, Code, ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcWebTransport } from "@connectrpc/connect-web";
import { DaemonService, type Queued, type Skipped } from "sheaf-api";

export type Api = Client<typeof DaemonService>;

/** The daemon's answer to a request that it has accepted. */
export interface Outcome {
  $typeName: string;
  queued?: Queued | undefined;
  skipped?: Skipped[];
}

/** Another daemon's page, which has the same token. */
export interface Peer {
  name: string;
  origin: string;
}

export function connect(token: string): Api {
  const transport = createGrpcWebTransport({
    baseUrl: location.origin,
    interceptors: [
      (next) => (request) => {
        request.header.set("authorization", `Bearer ${token}`);
        return next(request);
      },
    ],
  });
  return createClient(DaemonService, transport);
}

export async function fetchPeers(token: string): Promise<Peer[]> {
  const response = await fetch("/peers", { headers: { authorization: `Bearer ${token}` } });
  if (!response.ok) throw new Error(await response.text());
  const lines = (await response.text()).matchAll(/^(https?:\S+) (.+)$/gm);
  return Array.from(lines, ([, origin = "", name = ""]) => ({ name, origin }));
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
