/** A conversation's draft, and its messages that the daemon has yet to confirm. */

import { type Api, type Outcome, explain } from "./api.js";

/** What an outbox needs of the session that owns it. */
interface Owner {
  readonly api: Api;
  onChange: () => void;
  report: (outcome: Outcome) => void;
}

interface Request {
  group: string;
  text: string;
  replyTo: string | undefined;
  idempotencyKey: string;
}

export class Outbox {
  draft = "";
  /** The messages to send. Each waits for the one before, so that they keep their order. */
  readonly waiting: Request[] = [];
  /** Why the first of them failed. */
  problem: string | undefined;

  constructor(
    readonly session: Owner,
    readonly group: string,
  ) {}

  sendDraft(replyTo: string | undefined): void {
    const idempotencyKey = crypto.getRandomValues(new Uint32Array(4)).join("-");
    this.waiting.push({ group: this.group, text: this.draft, replyTo, idempotencyKey });
    this.draft = "";
    if (this.waiting.length === 1) void this.#drain();
    else this.session.onChange();
  }

  /** Sends the failed message again under the same key, since the daemon may have stored it. */
  retry(): void {
    if (this.problem !== undefined) void this.#drain();
  }

  /** Takes the failed message back into the draft, and sends the others. */
  takeBack(): void {
    if (this.problem === undefined) return;
    this.draft = [this.waiting.shift()?.text, this.draft].filter(Boolean).join("\n");
    void this.#drain();
  }

  async #drain(): Promise<void> {
    this.problem = undefined;
    this.session.onChange();
    try {
      for (let next; (next = this.waiting[0]); this.waiting.shift()) {
        this.session.report(await this.session.api.sendMessage(next));
      }
    } catch (error) {
      this.problem = explain(error);
    }
    this.session.onChange();
  }
}
