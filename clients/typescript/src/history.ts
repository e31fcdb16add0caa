import type { RestoreResponse } from "./api.js";
import { Calls } from "./calls.js";
import { type FileInput, pathsOf, type TransferOptions, upload } from "./files.js";
import type { CallOptions } from "./options.js";

/** What goes into an archive. */
export interface BackUpOptions extends CallOptions {
  /** Leave out the attachments that this device has. */
  withoutFiles?: boolean | undefined;
}

/** What goes into an export. */
export interface ExportOptions extends CallOptions {
  /** Only this conversation. */
  group?: string | undefined;
}

/** What a saved file is called. A name that is taken gets a number. */
interface Named {
  name?: string | undefined;
}

/** The history as a whole: keeping it, taking it along and erasing it. */
export class History extends Calls {
  /** Gives the bytes of an archive of the history, locked with `passphrase`. */
  backUp(
    passphrase: string,
    options: BackUpOptions = {},
  ): AsyncGenerator<Uint8Array, void, undefined> {
    return bytes(this.api.backUp({ passphrase, withoutFiles: options.withoutFiles }, options));
  }

  /** Saves that archive in `folder`, by default as "sheaf.backup", and gives its path. */
  async saveBackup(
    folder: string,
    passphrase: string,
    options: BackUpOptions & Named = {},
  ): Promise<string> {
    const { name = "sheaf.backup" } = options;
    return pathsOf(this.channel).save(folder, name, this.backUp(passphrase, options));
  }

  /** Adds what an archive of the same account has to this device's history. */
  restore(
    file: FileInput,
    passphrase: string,
    { signal, onProgress }: TransferOptions = {},
  ): Promise<RestoreResponse> {
    return upload(this.channel, {
      name: "restore",
      signal,
      onProgress,
      file,
      first: () => ({ passphrase }),
      send: (stub, requests) => stub.restore(requests),
    });
  }

  /** Gives the history as the bytes of one JSON document, which is not encrypted. */
  export(options: ExportOptions = {}): AsyncGenerator<Uint8Array, void, undefined> {
    return bytes(this.api.export({ group: options.group }, options));
  }

  /** Saves that document in `folder`, by default as "sheaf.json", and gives its path. */
  async saveExport(folder: string, options: ExportOptions & Named = {}): Promise<string> {
    const { name = "sheaf.json" } = options;
    return pathsOf(this.channel).save(folder, name, this.export(options));
  }

  /** Erases the messages with these ids on this account's devices. The other members keep them. */
  async deleteForMe(group: string, messages: string[], options: CallOptions = {}): Promise<void> {
    await this.api.deleteForMe({ group, messages }, options);
  }

  /** Does that to all of a conversation's messages so far, except those that are queued. */
  async clear(group: string, options: CallOptions = {}): Promise<void> {
    await this.api.clearHistory({ group }, options);
  }

  /** Erases a conversation that the account has left or was removed from. */
  async forget(group: string, options: CallOptions = {}): Promise<void> {
    await this.api.forgetGroup({ group }, options);
  }

  /** Has this home erase every message that is older than this; 0 keeps them for good. */
  async setRetention(seconds: number | bigint, options: CallOptions = {}): Promise<void> {
    await this.api.setRetention({ seconds: BigInt(seconds) }, options);
  }
}

async function* bytes(
  responses: AsyncIterable<{ data: Uint8Array }>,
): AsyncGenerator<Uint8Array, void, undefined> {
  for await (const { data } of responses) yield data;
}
