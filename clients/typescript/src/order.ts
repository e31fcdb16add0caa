/** A call waits here while this many before it are unanswered. A connection carries 256 at once. */
const CALLS = 128;
/** The same for an upload, since each that waits in the daemon takes up 1 MiB of the connection. */
const UPLOADS = 4;

/** A call's place among the unanswered calls that change one group. */
export interface Place {
  /** Settles once there is room to send the call. */
  admitted: Promise<void> | undefined;
  /** The "sheaf-order" metadata for an attempt that is made now. */
  metadata(): string;
  /** Says that no further attempt will be made. */
  leave(): void;
}

/** Numbers the calls that change one group, so that the daemon can store them in that order. */
export class Queue {
  readonly #name = crypto.randomUUID();
  readonly #open: { number: number; left: Promise<void> }[] = [];
  #last = 0;

  enter(upload: boolean): Place {
    const open = this.#open;
    const admitted = open.at(upload ? -UPLOADS : -CALLS)?.left;
    let release: () => void;
    const call = { number: ++this.#last, left: new Promise<void>((done) => (release = done)) };
    open.push(call);
    return {
      admitted,
      metadata: () =>
        [this.#name, call.number, open[open.indexOf(call) - 1]?.number ?? 0].join(" "),
      leave: () => {
        open.splice(open.indexOf(call), 1);
        release();
      },
    };
  }
}
