/** What each scope has to do when it ends. Node.js would warn of so many listeners on a signal. */
const followers = new WeakMap<AbortSignal, Set<() => void>>();

/** Calls `follow` when `signal` aborts, or at once if it has. Gives what withdraws it. */
export function onAbort(signal: AbortSignal, follow: () => void): () => void {
  const own = followers.get(signal);
  if (signal.aborted) follow();
  else if (own) own.add(follow);
  else signal.addEventListener("abort", follow, { once: true });
  return () => {
    own?.delete(follow);
    signal.removeEventListener("abort", follow);
  };
}

/**
 * The lifetime of a piece of work, which also ends when a parent does. Abort it when the work is
 * over, which removes its listeners from the parents. On Node.js 20, `AbortSignal.any` leaks those.
 */
export class Scope extends AbortController {
  constructor(...parents: (AbortSignal | undefined)[]) {
    super();
    const own = new Set<() => void>();
    followers.set(this.signal, own);
    this.signal.addEventListener("abort", () => {
      for (const follow of own) follow();
    });
    for (const parent of parents.filter((it) => it !== undefined)) {
      const withdraw = onAbort(parent, () => {
        this.abort(parent.reason);
      });
      onAbort(this.signal, withdraw);
    }
  }
}

/** Waits for `work`, which others may share and which carries on if `signal` aborts first. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const withdraw = onAbort(signal, () => {
      reject(signal.reason as Error);
    });
    void work.then(resolve, reject).finally(withdraw);
  });
}

export async function sleep(ms: number, signal: AbortSignal): Promise<void> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  try {
    await unlessAborted(new Promise((resolve) => (timer = setTimeout(resolve, ms))), signal);
  } finally {
    clearTimeout(timer);
  }
}
