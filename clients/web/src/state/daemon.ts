/** The connection to the daemon that served the page. */

import { Code, ConnectError, createClient, decodeBinaryHeader } from "@connectrpc/connect";
import { type GrpcWebTransportOptions, createGrpcWebTransport } from "@connectrpc/connect-web";
import { DaemonService, Reason, RefusalSchema } from "sheaf-api";

import { type Host, type Peer, isWrongToken } from "./api.js";
import { credential, exchange, forget, signIn } from "./credential.js";
import { followWithTabs } from "./events.js";
import { type Link, fragment } from "./link.js";
import { uploads } from "./uploads.js";

export function daemon(link: Link): Host {
  // If the peer cannot be had, this daemon's own page says what is wrong.
  const ready = signIn(link.ticket).then(() => goToPeer(link).catch(() => undefined));
  const options = connection(ready);
  const api = createClient(DaemonService, createGrpcWebTransport(options));
  const follow: Host["follow"] = (handle, signal) => followWithTabs(api, handle, signal);
  return { api, inBrowser: false, ...uploads(options), peers: fetchPeers, follow, refusal, unlock };
}

function refusal(error: unknown): Reason | undefined {
  const trailer = ConnectError.from(error).metadata.get("sheaf-refusal-bin");
  const reason = trailer === null ? undefined : decodeBinaryHeader(trailer, RefusalSchema).reason;
  return reason === Reason.UNSPECIFIED ? undefined : reason;
}

function connection(ready: Promise<void>): GrpcWebTransportOptions {
  return {
    baseUrl: location.origin,
    interceptors: [
      (next) => async (request) => {
        await ready;
        const shown = credential();
        if (shown === undefined) throw new ConnectError("no credential", Code.Unauthenticated);
        request.header.set("authorization", `Bearer ${shown}`);
        try {
          return await next(request);
        } catch (error) {
          if (isWrongToken(error)) forget(shown);
          throw error;
        }
      },
    ],
  };
}

async function unlock(token: string): Promise<void> {
  if (!(await exchange(token))) throw new Error("That token is not this daemon's.");
  location.reload();
}

async function goToPeer({ peer, group, verify }: Link): Promise<void> {
  if (peer === undefined) return;
  const link = await ask("POST", "/ticket", { "sheaf-peer": peer });
  location.replace(`${link}&${fragment({ group, verify })}`);
  // Meanwhile this page must not open a conversation, which would mark it as read.
  await new Promise(() => undefined);
}

async function fetchPeers(): Promise<Peer[]> {
  const lines = (await ask("GET", "/peers")).matchAll(/^(https?:\S+) (.+)$/gm);
  return Array.from(lines, ([, origin = "", name = ""]) => ({ name, origin }));
}

async function ask(method: string, path: string, headers = {}): Promise<string> {
  const authorization = `Bearer ${credential() ?? ""}`;
  const response = await fetch(path, { method, headers: { ...headers, authorization } });
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}
