// Tabs and workers find and watch each other through Web Locks, since the browser lets go of a
// lock however its holder ends. A server's or a client's lock also names its BroadcastChannel.

/** Held by the one worker that has the home, or is opening it. */
export function homeLock(home: string): string {
  return `sheaf home ${home}`;
}

/** Held by that worker once it takes calls. Each worker has a new one. */
export function newServerLock(home: string): string {
  return `${crypto.randomUUID()} serves ${homeLock(home)}`;
}

/** Held by a tab for as long as one of its connections lasts. */
export function newClientLock(): string {
  return `sheaf client ${crypto.randomUUID()}`;
}

/** Says whether a worker has the home, and gives its server's lock if it takes calls. */
export async function survey(home: string): Promise<{ taken: boolean; server?: string }> {
  const { held = [] } = await navigator.locks.query();
  const names = held.filter((it) => it.mode === "exclusive").map((it) => it.name ?? "");
  const server = names.find((it) => it.replace(/^\S+ serves /, "\0") === `\0${homeLock(home)}`);
  return { taken: names.includes(homeLock(home)), server };
}

/** Takes a lock unless somebody has it, and keeps it until `signal` aborts or this thread ends. */
export function hold(name: string, signal?: AbortSignal): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const keep = (lock: Lock | null): Promise<unknown> | undefined => {
      resolve(lock !== null);
      if (!lock || signal?.aborted) return undefined;
      return new Promise((release) => signal?.addEventListener("abort", release));
    };
    navigator.locks.request(name, { ifAvailable: true }, keep).catch(reject);
  });
}

/** Calls `gone` once nobody holds the lock, unless `signal` aborts first. */
export function watch(name: string, gone: () => void, signal?: AbortSignal): void {
  navigator.locks.request(name, { mode: "shared", signal }, gone).catch(() => undefined);
}
