import { once } from "node:events";
import { mkdtemp, rm, stat, symlink } from "node:fs/promises";
import net from "node:net";
import { join } from "node:path";

import { Reason } from "../api.js";
import { RefusedError, UnavailableError } from "../errors.js";
import { describe, hasCode } from "./system.js";

/** What a socket address holds on every Unix. */
const ADDRESS_BYTES = 103;
const KEEP_ALIVE_MS = 30_000;

/** Connects to a socket in `folder`, an absolute path; gives nothing if nobody listens there. */
export async function dialIn(
  folder: string,
  name: string,
  signal: AbortSignal,
): Promise<net.Socket | undefined> {
  const path = join(folder, name);
  try {
    // Calls carry secrets, and anybody can put a socket in a shared folder such as /tmp.
    const [owner, user] = [(await stat(path)).uid, process.geteuid?.()];
    if (user !== 0 && owner !== 0 && owner !== user) throw new Error("another user owns it");
    if (Buffer.byteLength(path) <= ADDRESS_BYTES) return await dial({ path }, signal);
    // The link is not put in TMPDIR, which may be as deep as the folder.
    const detour = await mkdtemp("/tmp/sheaf");
    try {
      await symlink(folder, join(detour, "home"));
      return await dial({ path: join(detour, "home", name) }, signal);
    } finally {
      await rm(detour, { recursive: true });
    }
  } catch (error) {
    if (hasCode(error, "ENOENT", "ENOTDIR", "ECONNREFUSED", "ECONNRESET")) return undefined;
    throw unreachable(path, error);
  }
}

/** Takes `HOST:PORT` apart. */
export function parseAddress(address: string): { host: string; port: number } {
  const [, v6, name, digits] = /^(?:\[([\w:.%]+)\]|([^\s:/]+)):(\d+)$/.exec(address.trim()) ?? [];
  const [host, port] = [v6 ?? name, Number(digits)];
  if (host === undefined || port < 1 || port > 0xffff) {
    throw new RefusedError(Reason.INVALID, "the address must be HOST:PORT, or [IPV6]:PORT");
  }
  return { host, port };
}

/** Connects to `HOST:PORT`. */
export async function dialTcp(address: string, signal: AbortSignal): Promise<net.Socket> {
  const { host, port } = parseAddress(address);
  try {
    const probing = { keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS };
    return await dial({ host, port, noDelay: true, ...probing }, signal);
  } catch (error) {
    throw unreachable(address, error);
  }
}

async function dial(options: net.NetConnectOpts, signal: AbortSignal): Promise<net.Socket> {
  const socket = net.connect(options);
  try {
    await once(socket, "connect", { signal });
  } catch (error) {
    socket.destroy();
    throw error;
  }
  // It may fail before it is put to use, which the first call then finds out.
  return socket.on("error", () => undefined);
}

function unreachable(place: string, cause: unknown): UnavailableError {
  return new UnavailableError(`cannot connect to ${place}: ${describe(cause)}`, { cause });
}
