// Finding the worker that has a home, or starting one in this tab.

import { Reason } from "../api.js";
import type { Connection, Endpoint } from "../endpoint.js";
import { RefusedError, StartError } from "../errors.js";
import { sleep, unlessAborted } from "../scope.js";
import { decodeRefusal } from "../wire.js";
import { WorkerConnection } from "./connection.js";
import type { Command, Report } from "./frames.js";
import { survey } from "./locks.js";

/** How often a tab looks whether another has finished opening the home. */
const POLL_MS = 25;

export class OriginEndpoint implements Endpoint {
  onExit?: () => void;
  readonly #home: string;
  #worker?: HomeWorker;

  constructor(
    home: string,
    public passphrase?: string,
  ) {
    if (!isSecureContext) {
      const advice = "serve it over HTTPS, or from localhost";
      throw new RefusedError(Reason.STORAGE, `this page gets no lasting storage; ${advice}`);
    }
    this.#home = home.normalize();
  }

  async connect(signal: AbortSignal): Promise<Connection> {
    for (;;) {
      signal.throwIfAborted();
      const { taken, server } = await survey(this.#home).catch(blocked);
      const connection =
        server && (await WorkerConnection.open(server, () => this.onExit?.(), signal));
      if (connection) return connection;
      if (taken || !(await this.#start(signal))) await sleep(POLL_MS, signal);
    }
  }

  async close(): Promise<void> {
    const worker = this.#worker;
    this.#worker = undefined;
    // If closing fails, opening the home again does what is left.
    await worker?.ask({ kind: "close" }).catch(() => undefined);
    worker?.end();
  }

  /** Gives false if another worker has the home, or has not quite let go of its files. */
  async #start(signal: AbortSignal): Promise<boolean> {
    const worker = new HomeWorker();
    const passphrase = this.passphrase === "" ? undefined : this.passphrase;
    const opening = worker.ask({ kind: "open", home: this.#home, passphrase });
    const report = await unlessAborted(opening, signal).catch((error: unknown) => {
      worker.end();
      throw error;
    });
    if (report.kind === "done") {
      this.#worker = worker;
      // Without this the browser may delete the home when its disk runs low. It may ask the user.
      if (typeof window === "object") void navigator.storage.persist();
      return true;
    }
    worker.end();
    if (report.kind !== "failed") return false;
    const refused = decodeRefusal(report.refusal, report.message);
    if (refused?.reason === Reason.IN_USE) return false;
    throw refused ?? new StartError(report.message);
  }
}

class HomeWorker {
  // Bundlers recognise exactly this expression.
  readonly #worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  readonly #life = new AbortController();

  constructor() {
    this.#worker.onerror = (event: Event) => {
      const cause = event instanceof ErrorEvent ? event.message : "its script did not load";
      this.#life.abort(new StartError(`Sheaf's worker failed: ${cause}`));
      this.end();
    };
  }

  ask(command: Command): Promise<Report> {
    const report = new Promise<Report>((resolve) => {
      this.#worker.onmessage = (event: MessageEvent<Report>) => {
        resolve(event.data);
      };
    });
    this.#worker.postMessage(command);
    return unlessAborted(report, this.#life.signal);
  }

  end(): void {
    this.#worker.terminate();
  }
}

/** A browser that may store nothing for a site also gives it no locks. */
function blocked(error: unknown): never {
  const problem = `this browser gives the page no lasting storage (${String(error)})`;
  throw new RefusedError(Reason.STORAGE, `${problem}; allow the site to store data`);
}
