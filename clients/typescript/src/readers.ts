import type { Reader } from "./api.js";
import { Calls } from "./calls.js";
import type { CallOptions } from "./options.js";

/** The readers whose cursors the home keeps. `events({ reader })` makes one. */
export class Readers extends Calls {
  /** Lists them by name. */
  async list(options: CallOptions = {}): Promise<Reader[]> {
    return (await this.api.listReaders({}, options)).readers;
  }

  /** Records that the event with this cursor has been handled, for a loop that ends with it. */
  async advance(name: string, cursor: bigint, options: CallOptions = {}): Promise<void> {
    await this.api.advanceReader({ name, cursor }, options);
  }

  /** Forgets a reader, so that the next of this name is new. */
  async forget(name: string, options: CallOptions = {}): Promise<void> {
    await this.api.forgetReader({ name }, options);
  }
}
