/**
 * The lifetime of a piece of work, which also ends when a parent does. It must be aborted in the
 * end, and then leaves nothing behind on its parents; `AbortSignal.any` does on Node.js 20.
 */
export class Scope extends AbortController {
  constructor(...parents: (AbortSignal | undefined)[]) {
    super();
    for (const parent of parents) {
      const follow = (): void => {
        this.abort(parent?.reason);
      };
      if (parent?.aborted) follow();
      if (this.signal.aborted) return;
      parent?.addEventListener("abort", follow);
      this.signal.addEventListener("abort", () => parent?.removeEventListener("abort", follow));
    }
  }

  /** Waits for `work`, which others may share and which carries on if the scope ends first. */
  async wait<T>(work: Promise<T>): Promise<T> {
    const ended = new Promise<never>((_, reject) => {
      const end = (): void => {
        reject(this.signal.reason as Error);
      };
      if (this.signal.aborted) end();
      this.signal.addEventListener("abort", end);
    });
    return Promise.race([ended, work]);
  }
}
