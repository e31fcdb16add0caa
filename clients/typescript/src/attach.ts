import { Reason } from "./api.js";
import { Channel } from "./channel.js";
import { Client } from "./client.js";
import type { Endpoint } from "./endpoint.js";
import { RefusedError } from "./errors.js";
import type { OpenOptions } from "./options.js";

/**
 * Connects, and registers the home if the options ask for that.
 * @internal
 */
export async function attach(endpoint: Endpoint, options: OpenOptions): Promise<Client> {
  const { name, invite, retryMs, signal } = options;
  if ((name === undefined) !== (invite === undefined)) {
    throw new RefusedError(Reason.INVALID, "registering needs both a name and an invite");
  }
  const channel = new Channel(endpoint, retryMs);
  const client = new Client(channel);
  try {
    await channel.connect(signal);
    if (name !== undefined && invite !== undefined) {
      await client.account.register(name, invite, { signal });
    }
    return client;
  } catch (error) {
    await client.close();
    throw error;
  }
}
