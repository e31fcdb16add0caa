/** The connection to the daemon that served the page. */

import { Code, ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcWebTransport } from "@connectrpc/connect-web";
import { DaemonService } from "sheaf-api";

import type { Api, Host, Peer } from "./api.js";

export function daemon(token: string): Host {
  return { api: connect(token), peers: () => fetchPeers(token) };
}

function connect(token: string): Api {
  const transport = createGrpcWebTransport({
    baseUrl: location.origin,
    interceptors: [
      (next) => (request) => {
        // A token with other characters cannot be put in an HTTP header.
        if (!/^[!-~]+$/.test(token)) throw new ConnectError("no token", Code.Unauthenticated);
        request.header.set("authorization", `Bearer ${token}`);
        return next(request);
      },
    ],
  });
  return createClient(DaemonService, transport);
}

async function fetchPeers(token: string): Promise<Peer[]> {
  const response = await fetch("/peers", { headers: { authorization: `Bearer ${token}` } });
  if (!response.ok) throw new Error(await response.text());
  const lines = (await response.text()).matchAll(/^(https?:\S+) (.+)$/gm);
  return Array.from(lines, ([, origin = "", name = ""]) => ({ name, origin }));
}
