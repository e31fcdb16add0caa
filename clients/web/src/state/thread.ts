/** The open conversation. */

import { type Event, type Group, type Member, type Message, MessageState, Reason } from "sheaf-api";

import type { Api, Host } from "./api.js";

export type Row = { message: Message } | { event: Event };

/** Rows shown at first, and added by each "Show earlier". */
const PAGE = 100;
/** Events that only change a message or a group, which the daemon gives as they are now. */
const WITHOUT_ROW = new Set([
  "message",
  "edited",
  "deleted",
  "disappeared",
  "reacted",
  "read",
  "preferencesChanged",
]);
const BY_NAME = new Intl.Collator(undefined, { numeric: true });

/** Tells a row from the others, and stays the same from load to load. */
export function rowKey(row: Row): string {
  return "message" in row ? row.message.id : String(row.event.cursor);
}

export class Thread {
  /** Absent until the first load. */
  group: Group | undefined;
  members: Member[] = [];
  rows: Row[] = [];
  hasEarlier = false;
  /** Whether the newest row is on the screen. While it is not, no row is dropped from the top. */
  atEnd = true;
  /** Who is typing, and the timer that ends it. */
  readonly typing = new Map<string, number>();

  #wanted = PAGE;
  #cursor = 0n;
  /** The message that the draft answers, which may be above the rows. */
  #answered: Message | undefined;
  readonly #notices: Event[] = [];
  /** The cursor of each message's event, which places it among the notices. */
  readonly #arrivals = new Map<string, bigint>();

  constructor(readonly id: string) {}

  extend(): void {
    this.#wanted = this.rows.length + PAGE;
  }

  find(id: string): Message | undefined {
    for (const row of this.rows) if ("message" in row && row.message.id === id) return row.message;
    return this.#answered?.id === id ? this.#answered : undefined;
  }

  /**
   * Loads the conversation and the message that its draft answers. Gives nothing if the device has no
   * such conversation. A call must finish before the next one starts.
   */
  async load(host: Host, replyTo: string | undefined): Promise<Group | undefined> {
    try {
      this.#answered = replyTo === undefined ? undefined : await this.#get(host, replyTo);
      await this.#load(host.api);
      return this.group;
    } catch (error) {
      if (host.refusal(error) === Reason.UNKNOWN_GROUP) return undefined;
      throw error;
    }
  }

  async #get(host: Host, message: string): Promise<Message | undefined> {
    try {
      return (await host.api.getMessage({ group: this.id, message })).message;
    } catch (error) {
      if (host.refusal(error) === Reason.UNKNOWN_MESSAGE) return undefined;
      throw error;
    }
  }

  async #load(api: Api): Promise<void> {
    const wanted = this.#wanted;
    const { messages, more } = await this.#list(api, wanted);
    for await (const { event } of api.readEvents({ group: this.id, after: this.#cursor })) {
      if (event) this.#note(event);
    }
    const parts = [];
    for await (const part of api.getGroup({ group: this.id })) parts.push(part);

    const rows = this.#merge(messages);
    const kept = new Set(this.atEnd ? [] : this.rows.map(rowKey));
    const top = rows.findIndex((row, at) => at >= rows.length - wanted || kept.has(rowKey(row)));
    this.group = parts[0]?.group;
    this.members = parts
      .flatMap((part) => part.members)
      .sort((a, b) => BY_NAME.compare(a.name, b.name));
    this.rows = rows.slice(top);
    this.hasEarlier = more || top > 0;
  }

  /** Lists as many of the newest messages as are wanted, and at least back to the first one shown. */
  async #list(api: Api, wanted: number): Promise<{ messages: Message[]; more: boolean }> {
    const first = this.rows.find((row) => "message" in row)?.message.position;
    const messages: Message[] = [];
    let before: bigint | undefined;
    do {
      const page = await api.listMessages({ group: this.id, before, limit: PAGE });
      messages.unshift(...page.messages);
      before = page.older;
    } while (before !== undefined && (messages.length < wanted || before > (first ?? before)));
    return { messages, more: before !== undefined };
  }

  #note(event: Event): void {
    const { kind, cursor } = event;
    this.#cursor = cursor;
    if (kind.case === "message") this.#arrivals.set(kind.value.id, cursor);
    if (kind.case === "failed" && kind.value.message) {
      this.#arrivals.set(kind.value.message.id, cursor);
    } else if (!WITHOUT_ROW.has(kind.case ?? "")) {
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
