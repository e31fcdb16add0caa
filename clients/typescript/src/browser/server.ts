// The worker's end of a connection: it hands calls to the WebAssembly module.

import { type Call, Failure as Thrown, type Home } from "../../wasm/sheaf_web.js";
import { Bell, type Down, type Failure, Port, type Up, WINDOW } from "./frames.js";
import { watch } from "./locks.js";

/** Takes the calls of the tab that holds the lock `client`, until it lets go. */
export function serve(home: Home, client: string): void {
  const calls = new Map<number, Served>();
  const port = new Port<Down, Up>(client, (frames) => {
    for (const frame of frames) {
      if (frame.kind !== "start") {
        calls.get(frame.call)?.take(frame);
        continue;
      }
      const served = new Served(frame.call, home.call(frame.method, frame.order), port);
      calls.set(frame.call, served);
      void served.respond().finally(() => calls.delete(frame.call));
    }
  });
  watch(client, () => {
    port.close();
    for (const served of calls.values()) served.cancel();
  });
  // The tab waits for this first message.
  port.flush();
}

/** Throws anything on that is not the module's own account of a failure. */
export function asFailure(error: unknown): Failure {
  if (!(error instanceof Thrown)) throw error;
  const { message, refusal } = error;
  error.free();
  return { message, refusal };
}

class Served {
  readonly #bell = new Bell();
  #allowed = 2 * WINDOW;
  #over = false;
  /** Settles when the module has taken every request so far. */
  #fed = Promise.resolve();

  constructor(
    private readonly number: number,
    private readonly call: Call,
    private readonly port: Port<Down, Up>,
  ) {}

  take(frame: Up): void {
    if (this.#over) return;
    if (frame.kind === "cancel") this.cancel();
    else if (frame.kind === "more") this.#allowed += WINDOW;
    else this.#fed = this.#fed.then(() => this.#feed(frame));
    this.#bell.ring();
  }

  cancel(): void {
    if (!this.#over) this.call.cancel();
    this.#over = true;
    this.#bell.ring();
  }

  async respond(): Promise<void> {
    const call = this.number;
    try {
      for (let bytes; (bytes = await this.call.next());) {
        this.port.send({ call, kind: "response", bytes });
        this.#allowed--;
        await this.#bell.until(() => this.#allowed > 0 || this.#over);
      }
      this.port.send({ call, kind: "end" });
    } catch (error) {
      this.port.send({ call, kind: "failed", ...asFailure(error) });
    }
    this.cancel();
    await this.#fed;
    this.call.free();
  }

  async #feed(frame: Up): Promise<void> {
    if (frame.kind === "request") await this.call.send(frame.bytes);
    if (frame.kind !== "request" || frame.last) this.call.end();
    else this.port.send({ call: this.number, kind: "more" });
  }
}
