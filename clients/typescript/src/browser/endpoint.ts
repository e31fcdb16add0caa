// Finding the worker that has a home, or starting one in this tab.

import { Reason } from "../api.js";
import type { Connection, Endpoint } from "../endpoint.js";
import { RefusedError, StartError } from "../errors.js";
import { Scope, sleep, unlessAborted } from "../scope.js";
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
    // Every tab loads a worker at once, since it may have to take over without a network.
    const worker = await this.#loadWorker(signal);
    for (;;) {
      const { taken, server } = await survey(this.#home).catch(blocked);
      const connection =
        server && (await WorkerConnection.open(server, () => this.onExit?.(), signal));
      if (connection) return connection;
      if (taken || !(await this.#serve(worker, signal))) await sleep(POLL_MS, signal);
    }
  }

  async close(): Promise<void> {
    // If closing fails, opening the home again does what is left.
    await this.#worker?.ask({ kind: "close" }).catch(() => undefined);
    this.#worker?.end();
  }

  async #loadWorker(signal: AbortSignal): Promise<HomeWorker> {
    if (this.#worker?.alive) return this.#worker;
    const worker = (this.#worker = new HomeWorker());
    await worker.ask({ kind: "load" }, signal);
    return worker;
  }

  /** Gives false if another worker has the home. */
  async #serve(worker: HomeWorker, signal: AbortSignal): Promise<boolean> {
    const passphrase = this.passphrase === "" ? undefined : this.passphrase;
    const { kind } = await worker.ask({ kind: "open", home: this.#home, passphrase }, signal);
    if (kind === "done" && typeof document === "object") {
      // Without this the browser may delete the home when its disk runs low. It may ask the user.
      void navigator.storage.persist();
      worker.endWhenFrozen();
    }
    return kind === "done";
  }
}

class HomeWorker {
  // Bundlers recognise exactly this expression.
  readonly #worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  readonly #life = new Scope();

  constructor() {
    this.#worker.onerror = (event: Event) => {
      this.end(event instanceof ErrorEvent ? event.message : "its script did not load");
    };
  }

  get alive(): boolean {
    return !this.#life.signal.aborted;
  }

  /** A worker that fails at a command, or is given up on, is ended, since it may hold the lock. */
  async ask(command: Command, signal?: AbortSignal): Promise<Report> {
    const scope = new Scope(signal, this.#life.signal);
    const answer = new Promise<Report>((resolve) => {
      this.#worker.onmessage = (event: MessageEvent<Report>) => {
        resolve(event.data);
      };
    });
    try {
      this.#worker.postMessage(command);
      const report = await unlessAborted(answer, scope.signal);
      if (report.kind !== "failed") return report;
      throw decodeRefusal(report.refusal, report.message) ?? new StartError(report.message);
    } catch (error) {
      this.end();
      throw error;
    } finally {
      scope.abort();
    }
  }

  /** A tab that the browser freezes would keep the home from all others. */
  endWhenFrozen(): void {
    const end = (): void => {
      this.end();
    };
    document.addEventListener("freeze", end, { signal: this.#life.signal });
  }

  end(cause = "it was ended"): void {
    this.#life.abort(new StartError(`Sheaf's worker failed: ${cause}`));
    this.#worker.terminate();
  }
}

/** A browser that may store nothing for a site also gives it no locks. */
function blocked(error: unknown): never {
  const problem = `this browser gives the page no lasting storage (${String(error)})`;
  throw new RefusedError(Reason.STORAGE, `${problem}; allow the site to store data`);
}
