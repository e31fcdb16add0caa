// What a tab and the worker that has the home say to each other.

/** Why a home did not open, or a call failed. */
export interface Failure {
  message: string;
  /** An encoded `Refusal`. */
  refusal: Uint8Array;
}

/** From a tab to its own worker. */
export type Command =
  { kind: "open"; home: string; passphrase?: string } | { kind: "load" | "close" };

/** The answer to a command. `taken` means that another worker has the home. */
export type Report = { kind: "done" | "taken" } | ({ kind: "failed" } & Failure);

/** From any tab, about the call with this number. `more` asks for another `WINDOW` responses. */
export type Up = { call: number } & (
  | { kind: "start"; method: string; order: string | undefined }
  | { kind: "request"; bytes: Uint8Array; last: boolean }
  | { kind: "end" | "more" | "cancel" }
);

/** From the worker. `more` asks for the next request. */
export type Down = { call: number } & (
  | { kind: "response"; bytes: Uint8Array }
  | { kind: "end" | "more" }
  | ({ kind: "failed" } & Failure)
);

/** The worker runs ahead of a stream's reader by at most twice this many responses. */
export const WINDOW = 16;

/** One end of a connection. Frames that are sent together travel in one message. */
export class Port<Out, In> {
  readonly #channel: BroadcastChannel;
  #waiting: Out[] = [];
  #closed = false;

  constructor(name: string, receive: (frames: In[]) => void) {
    this.#channel = new BroadcastChannel(name);
    this.#channel.onmessage = (event: MessageEvent<In[]>) => {
      receive(event.data);
    };
  }

  send(frame: Out): void {
    if (this.#waiting.push(frame) === 1) queueMicrotask(this.flush);
  }

  /** Sends what is waiting, even if that is nothing. */
  readonly flush = (): void => {
    if (!this.#closed) this.#channel.postMessage(this.#waiting);
    this.#waiting = [];
  };

  close(): void {
    this.#closed = true;
    this.#channel.close();
  }
}

/** Lets one task wait until another has changed something. */
export class Bell {
  #ring?: () => void;

  async until(ready: () => boolean): Promise<void> {
    while (!ready()) await new Promise<void>((resolve) => (this.#ring = resolve));
  }

  ring(): void {
    this.#ring?.();
  }
}
