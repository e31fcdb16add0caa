/** Avatars and the previews of files. */

import type { Message } from "sheaf-api";

import { decode } from "../media/pixels.js";
import type { Api } from "./api.js";
import { attachment, collect } from "./downloads.js";

const AVATARS_KEPT = 300;
const AVATAR_SIDE = 192;

/** Runs one job at a time, which leaves the browser's other connections to the chat. */
class Turns {
  #last: Promise<unknown> = Promise.resolve();

  take<T>(job: () => Promise<T>): Promise<T> {
    const result = this.#last.then(job);
    this.#last = result.catch(() => undefined);
    return result;
  }
}

export class Pictures {
  readonly #api: Api;
  readonly #avatars = new Map<string, Promise<ImageBitmap>>();
  readonly #avatarTurns = new Turns();
  readonly #previewTurns = new Turns();

  constructor(api: Api) {
    this.#api = api;
  }

  /** An avatar or a group's image. After a failure, the next call tries again. */
  avatar(id: string): Promise<ImageBitmap> {
    const known = this.#avatars.get(id);
    if (known) return known;
    const loading = this.#avatarTurns.take(async () => {
      const { image } = await this.#api.getImage({ id });
      return decode(image?.data.slice() ?? new Uint8Array(), AVATAR_SIDE);
    });
    loading.catch(() => this.#avatars.delete(id));
    const [oldest = ""] = this.#avatars.keys();
    if (this.#avatars.size === AVATARS_KEPT) this.#avatars.delete(oldest);
    this.#avatars.set(id, loading);
    return loading;
  }

  /** It is not kept, since the message may be deleted or disappear. */
  preview(source: Message | File, side: number, signal: AbortSignal): Promise<ImageBitmap> {
    return this.#previewTurns.take(async () => {
      signal.throwIfAborted();
      const file =
        source instanceof File ? source : await collect(attachment(this.#api, source, signal));
      return decode(new Uint8Array(await file.arrayBuffer()), side);
    });
  }
}
