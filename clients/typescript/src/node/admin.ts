// A relay's admin API, for an app's back end.

import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import net from "node:net";
import { resolve } from "node:path";
import tls from "node:tls";

import { type Client, createClient } from "@connectrpc/connect";

import { Reason } from "../api.js";
import { ClosedError, RefusedError, UnavailableError } from "../errors.js";
import { AdminService } from "../gen/sheaf/admin/v1/admin_pb.js";
import { Scope } from "../scope.js";
import { checkToken, GrpcConnection } from "./connection.js";
import { dialIn, dialTcp, parseAddress } from "./dial.js";
import { describe, expandHome } from "./system.js";

export * from "../gen/sheaf/admin/v1/admin_pb.js";

const SOCKET = "operator.sock";
const PINNED_NAME = "relay.sheaf.invalid";
const CONNECT_MS = 20_000;
/** The relay gives up on a call after 60 seconds. */
const CALL_MS = 70_000;

/**
 * The calls of `AdminService`, none of which is repeated. One that the relay refuses throws a
 * `ConnectError`, and one that cannot reach it an `UnavailableError`.
 */
export type Admin = Client<typeof AdminService> & { close(): void };

/** How `connectAdmin` secures its connection. */
export interface AdminOptions {
  /** A file with what `sheaf-relay authority` prints. Without it, Node must vouch for the host. */
  authority?: string | undefined;
  /** By default it is off only for a loopback address without an `authority`. */
  tls?: boolean | undefined;
}

/** Calls the relay that runs in `folder`. That needs no token, but the folder's owner or root. */
export function openAdmin(folder: string): Admin {
  const path = resolve(expandHome(folder));
  return admin(async (signal) => {
    const socket = await dialIn(path, SOCKET, signal);
    if (!socket) throw new UnavailableError(`no relay runs in ${path}`);
    return new GrpcConnection(socket);
  });
}

/** Calls the relay whose `admin.listen` is at `HOST:PORT`. */
export function connectAdmin(address: string, token: string, options: AdminOptions = {}): Admin {
  const [{ host }, bearer, { authority }] = [parseAddress(address), checkToken(token), options];
  const secure = options.tls ?? (authority !== undefined || !isLoopback(host));
  if (!secure && authority !== undefined) {
    throw new RefusedError(Reason.INVALID, "an authority needs TLS");
  }
  return admin(async (signal) => {
    const trust = secure && (await trusting(authority, host));
    const socket = await dialTcp(address, signal);
    return new GrpcConnection(trust ? await handshake(socket, trust, signal) : socket, bearer);
  });
}

/** Connects on first use, and again when the connection is lost. */
function admin(dial: (signal: AbortSignal) => Promise<GrpcConnection>): Admin {
  const lifetime = new Scope();
  let current: GrpcConnection | undefined;
  let dialling: Promise<GrpcConnection> | undefined;
  async function connection(): Promise<GrpcConnection> {
    if (!current?.alive && !lifetime.signal.aborted) {
      dialling ??= dial(AbortSignal.timeout(CONNECT_MS)).finally(() => (dialling = undefined));
      current = await dialling;
    }
    if (current && !lifetime.signal.aborted) return current;
    current?.close();
    throw new ClosedError("the client is closed");
  }
  const calls = createClient(AdminService, {
    async unary(method, signal, timeoutMs = CALL_MS, ...rest) {
      const scope = new Scope(signal, lifetime.signal);
      try {
        const transport = (await connection()).transport(scope.signal);
        return await transport.unary(method, signal, timeoutMs, ...rest);
      } finally {
        scope.abort();
      }
    },
    stream: () => Promise.reject(new Error("unreachable: the service has no stream")),
  });
  return {
    ...calls,
    close() {
      lifetime.abort();
      current?.close();
    },
  };
}

function isLoopback(host: string): boolean {
  return host === "localhost" || host === "::1" || (net.isIPv4(host) && host.startsWith("127."));
}

async function trusting(
  authority: string | undefined,
  host: string,
): Promise<tls.ConnectionOptions> {
  if (authority === undefined) return net.isIP(host) ? { host } : { servername: host };
  const ca = new X509Certificate(await readFile(expandHome(authority))).toString();
  return { ca, servername: PINNED_NAME };
}

async function handshake(
  socket: net.Socket,
  trust: tls.ConnectionOptions,
  signal: AbortSignal,
): Promise<net.Socket> {
  const secured = tls.connect({ ...trust, socket, ALPNProtocols: ["h2"] });
  try {
    await once(secured, "secureConnect", { signal });
    return secured;
  } catch (cause) {
    secured.destroy();
    throw new UnavailableError(`TLS with the relay failed: ${describe(cause)}`, { cause });
  }
}
