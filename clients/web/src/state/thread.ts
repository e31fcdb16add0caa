/** The open conversation. */

import { type Event, type Group, type Member, type Message, MessageState } from "sheaf-api";

import type { Api } from "./api.js";

export type Row = { message: Message } | { event: Event };

/** Rows shown at first, and added by each "Show earlier". */
const PAGE = 100;
/** Events that only change a message, which ListMessages gives as it is now. */
const ABOUT_MESSAGES = new Set(["message", "edited", "deleted", "disappeared", "reacted", "read"]);
const BY_NAME = new Intl.Collator(undefined, { numeric: true });

export class Thread {
  /** Absent until the first load. */
  group: Group | undefined;
  members: Member[] = [];
  rows: Row[] = [];
  hasEarlier = false;
  /** Who is typing, and the timer that ends it. */
  readonly typing = new Map<string, number>();

  #wanted = PAGE;
  #cursor = 0n;
  readonly #notices: Event[] = [];
  /** The cursor of each message's event, which places it among the notices. */
  readonly #arrivals = new Map<string, bigint>();

  constructor(readonly id: string) {}

  extend(): void {
    this.#wanted += PAGE;
  }

  /** Loads the conversation. A call must finish before the next one starts. */
  async load(api: Api): Promise<void> {
    const messages: Message[] = [];
    let before: bigint | undefined;
    do {
      const page = await api.listMessages({ group: this.id, before, limit: PAGE });
      messages.unshift(...page.messages);
      before = page.older;
    } while (before !== undefined && messages.length < this.#wanted);

    for await (const { event } of api.readEvents({ group: this.id, after: this.#cursor })) {
      if (event) this.#note(event);
    }
    const parts = [];
    for await (const part of api.getGroup({ group: this.id })) parts.push(part);

    const rows = this.#merge(messages);
    this.group = parts[0]?.group;
    this.members = parts
      .flatMap((part) => part.members)
      .sort((a, b) => BY_NAME.compare(a.name, b.name));
    this.rows = rows.slice(-this.#wanted);
    this.hasEarlier = before !== undefined || rows.length > this.#wanted;
  }

  #note(event: Event): void {
    const { kind, cursor } = event;
    this.#cursor = cursor;
    if (kind.case === "message") this.#arrivals.set(kind.value.id, cursor);
    if (kind.case === "failed" && kind.value.message) {
      this.#arrivals.set(kind.value.message.id, cursor);
    } else if (!ABOUT_MESSAGES.has(kind.case ?? "")) {
      this.#notices.push(event);
    }
  }

  #merge(messages: Message[]): Row[] {
    const rows: Row[] = [];
    let next = 0;
    const noticesUpTo = (cursor: bigint): void => {
      for (let event; (event = this.#notices[next]) && event.cursor <= cursor; next++) {
        rows.push({ event });
      }
    };
    for (const message of messages) {
      // The history that a linked device was given has no events, and comes first.
      const arrival = this.#arrivals.get(message.id) ?? 0n;
      noticesUpTo(message.state === MessageState.QUEUED ? this.#cursor : arrival);
      rows.push({ message });
    }
    noticesUpTo(this.#cursor);
    return rows;
  }
}
