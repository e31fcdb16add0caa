import { addAbortListener } from "node:events";

/**
 * The lifetime of a piece of work, which also ends when a parent does. Abort it when the work is
 * over, which removes its listeners from the parents. On Node.js 20, `AbortSignal.any` leaks those.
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
}

/** Waits for `work`, which others may share and which carries on if `signal` aborts first. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const listener = addAbortListener(signal, () => {
      reject(signal.reason as Error);
    });
    void work.then(resolve, reject).finally(listener[Symbol.dispose]);
  });
}
