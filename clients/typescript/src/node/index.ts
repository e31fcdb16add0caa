import { attach } from "../attach.js";
import type { Client } from "../client.js";
import type { ConnectOptions, OpenOptions } from "../options.js";
import { HomeEndpoint, tcpEndpoint } from "./endpoints.js";

export * from "../exports.js";

/**
 * Attaches to the daemon that serves the folder `home`, or else starts one. That one is started
 * again if it dies, and ends with `close` or with this process.
 *
 * In a browser, `home` is a name in the origin's storage, and a worker takes the daemon's place.
 */
export async function open(home: string, options: OpenOptions = {}): Promise<Client> {
  const { sheafd = "sheafd", passphrase, homes } = options;
  return attach(new HomeEndpoint(home, sheafd, passphrase, homes), options);
}

/** Attaches to a daemon at `HOST:PORT`. The connection is not encrypted. A browser cannot do this. */
export async function connect(
  address: string,
  token: string,
  { retryMs, signal }: ConnectOptions = {},
): Promise<Client> {
  return attach(tcpEndpoint(address, token), { retryMs, signal });
}
