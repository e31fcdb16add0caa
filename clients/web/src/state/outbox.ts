/** The messages that the daemon does not have yet. They go to it by themselves, once and in order. */

import { Reason } from "sheaf-api";

import { type Host, type Outgoing, explain, newKey, pause } from "./api.js";
import { Stored } from "./stored.js";

/** After these refusals, as after no answer, a message goes again under the same key. */
const PASSING = new Set([undefined, Reason.STOPPING, Reason.STORAGE, Reason.UNAUTHENTICATED]);
/** A longer text might not fit in a request, and the daemon could then not even refuse it. */
const LONGEST = 1 << 20;

export interface Unsent extends Outgoing {
  /** What is stored of its file. The bytes do not outlast a reload. */
  attachment?: { name: string; size: number } | undefined;
  /** Why it was refused. Only then is it certain that it has not been sent. */
  refusal?: string | undefined;
  /** Its id in the history, once the daemon has it. */
  id?: string;
}

/** What an outbox needs of the session that owns it. */
interface Owner {
  readonly host: Host;
  readonly stopped: AbortSignal;
  onChange: () => void;
  refresh: () => void;
}

export class Outbox {
  readonly #owner: Owner;
  readonly #waiting: Stored<Unsent>;
  /** By idempotency key. */
  readonly #files = new Map<string, File>();
  /** Those that the daemon has, until the page has loaded them from there. */
  #handedOver: Unsent[] = [];
  #attempt: { message: Unsent; stored: (id: string) => void } | undefined;
  #draining = false;

  constructor(owner: Owner, device: string) {
    this.#owner = owner;
    this.#waiting = new Stored("outbox", device);
  }

  /** What to show below a conversation's history, unless that has it already. */
  of(group: string): Unsent[] {
    return [...this.#handedOver, ...this.#waiting.items].filter((it) => it.group === group);
  }

  add(message: Omit<Outgoing, "idempotencyKey">, file?: File): void {
    const idempotencyKey = newKey();
    if (file) this.#files.set(idempotencyKey, file);
    const attachment = file && { name: file.name, size: file.size };
    this.#set([...this.#waiting.items, { ...message, idempotencyKey, attachment }]);
  }

  file(message: Unsent): File | undefined {
    return this.#files.get(message.idempotencyKey);
  }

  /** Tries a conversation's refused message again. */
  retry(group: string): void {
    const items = this.#waiting.items;
    this.#set(items.map((it) => (it.group === group ? { ...it, refusal: undefined } : it)));
  }

  /** Drops a refused message, which lets those behind it go. */
  discard(message: Unsent): void {
    this.#files.delete(message.idempotencyKey);
    this.#set(this.#waiting.items.filter((it) => it !== message));
  }

  /** Call it before loading the history, and what it gives afterwards. */
  expectLoad(): () => void {
    const loaded = new Set(this.#handedOver);
    return () => (this.#handedOver = this.#handedOver.filter((it) => !loaded.has(it)));
  }

  /**
   * Takes the news that the daemon has queued a message. A send is answered only when the relay has
   * it or has been silent for long, and the messages behind it would be lost with the tab meanwhile.
   */
  recognise(idempotencyKey: string, id: string): void {
    if (this.#attempt?.message.idempotencyKey === idempotencyKey) this.#attempt.stored(id);
  }

  /** Sends what waits, unless that is under way. */
  async drain(): Promise<void> {
    if (this.#draining) return;
    this.#draining = true;
    for (let next; !this.#owner.stopped.aborted && (next = this.#next());) await this.#send(next);
    this.#draining = false;
  }

  #set(waiting: Unsent[]): void {
    this.#waiting.items = waiting;
    this.#owner.onChange();
    void this.drain();
  }

  /** A refused message holds up the later ones of its conversation. */
  #next(): Unsent | undefined {
    const items = this.#waiting.items;
    const held = new Set(items.flatMap((it) => (it.refusal === undefined ? [] : it.group)));
    return items.find((it) => !held.has(it.group));
  }

  async #send(message: Unsent): Promise<void> {
    const { host, stopped } = this.#owner;
    const same = (it: Unsent): boolean => it.idempotencyKey === message.idempotencyKey;
    const refuse = (refusal: string): void =>
      this.#set(this.#waiting.items.map((it) => (same(it) ? { ...it, refusal } : it)));
    if (message.text.length > LONGEST) {
      refuse("The message is too long.");
      return;
    }
    const file = this.file(message);
    if (message.attachment && !(file && (await isReadable(file)))) {
      refuse("The page no longer has this file. Unless it stands above, attach it again.");
      return;
    }
    try {
      const id = await this.#handOver(message, file);
      this.#handedOver.push({ ...message, id });
    } catch (error) {
      const reason = host.refusal(error);
      if (stopped.aborted || PASSING.has(reason)) {
        await pause();
        return;
      }
      // The key is this message's alone, so if it is in use, the daemon has had the message.
      if (reason !== Reason.KEY_REUSED) {
        refuse(explain(error));
        return;
      }
    }
    // The storage belongs to the next session by now, which gets the same answer.
    if (stopped.aborted) return;
    this.#files.delete(message.idempotencyKey);
    this.#waiting.remove(same);
    this.#owner.refresh();
  }

  /** Gives the message's id as soon as the daemon has stored it. */
  async #handOver(message: Unsent, file: File | undefined): Promise<string> {
    const { group, text, replyTo, mentions, idempotencyKey } = message;
    const request = { group, text, replyTo, mentions, idempotencyKey };
    const { host } = this.#owner;
    const call = new AbortController();
    try {
      return await new Promise<string>((stored, failed) => {
        this.#attempt = { message, stored };
        const sending = file
          ? host.sendFile(request, file, call.signal)
          : host.api.sendMessage(request, { signal: call.signal });
        sending.then(({ id }) => stored(id), failed);
      });
    } finally {
      this.#attempt = undefined;
      // The daemon carries on without the call, which would take up one of the browser's connections.
      call.abort();
    }
  }
}

/** A file that has changed on the disk is not. Sending it would fail as if the daemon were gone. */
function isReadable(file: File): Promise<boolean> {
  return file
    .slice(0, 1)
    .arrayBuffer()
    .then(
      () => true,
      () => false,
    );
}
