import type * as api from "./api.js";
import { Calls, present } from "./calls.js";
import type { Outcome } from "./groups.js";
import type { CallOptions } from "./options.js";

/** Names a message. A `Message` does, and so does what sending gives. */
export type MessageRef = Pick<api.Message, "group" | "id">;

/** A message that is sent, or else queued. */
export interface Sent extends MessageRef, Outcome {
  /** Its place in the group's log, unless it is queued. */
  seq?: bigint | undefined;
}

/** What else goes with a message. */
export interface SendOptions extends CallOptions {
  /** The id of the message that it answers. */
  replyTo?: string | undefined;
  /** Content of a type that the app defines. */
  custom?: Pick<api.Custom, "contentType" | "data"> | undefined;
  /** The names of the accounts that it addresses. */
  mentions?: string[] | undefined;
  /** Makes it count as neither unread nor activity. */
  silent?: boolean | undefined;
  /** Sends with one key make one message in a group, also across restarts. Random by default. */
  idempotencyKey?: string | undefined;
}

/** Which part of a history to read. */
export interface HistoryOptions extends CallOptions {
  /** Only messages before the one with this `position`. */
  before?: bigint | undefined;
  /** How many to fetch at a time: at most 1,000, and 50 by default. */
  pageSize?: number | undefined;
}

/** Where to search, and which page to give. */
export interface SearchOptions extends CallOptions {
  /** Only this conversation. */
  group?: string | undefined;
  /** The `older` of the page before. */
  before?: bigint | undefined;
  /** At most 1,000, and 50 by default. */
  limit?: number | undefined;
}

/** Which page of a timeline to read. */
export interface TimelineOptions extends CallOptions {
  /** Beside a page's `older` or `newer`, around a message's id or the first unread; by default, the end. */
  at?: { before: bigint } | { after: bigint } | { around: string } | "firstUnread" | undefined;
  /** At most 1,000, and 50 by default. */
  limit?: number | undefined;
  /** Also the silent messages. */
  withSilent?: boolean | undefined;
}

function anchor(at: TimelineOptions["at"]): api.GetTimelineRequest["anchor"] {
  if (at === undefined) return { case: undefined };
  if (at === "firstUnread") return { case: "firstUnread", value: true };
  if ("before" in at) return { case: "before", value: at.before };
  return "after" in at ? { case: "after", value: at.after } : { case: "around", value: at.around };
}

/** How far a group has been read. */
export interface MarkReadOptions extends CallOptions {
  /** The id of the last message read; by default, the newest. */
  upTo?: string | undefined;
  /** Tell nobody, not even this account's other devices. */
  noReceipt?: boolean | undefined;
}

/** Writing and reading messages. */
export class Messages extends Calls {
  /**
   * Sends a message, and returns once the relay has it or is out of reach. Sends to one group arrive
   * in the order of the calls, also if none waits for the one before.
   */
  async send(group: string, text: string, options: SendOptions = {}): Promise<Sent> {
    const { replyTo, custom, mentions, silent, idempotencyKey } = options;
    const request = { group, text, replyTo, custom, mentions, silent, idempotencyKey };
    const { id, seq, queued } = await this.api.sendMessage(request, options);
    return { group, id, seq, queued };
  }

  /** Sends a copy of a message to a group. Its file is not uploaded again. */
  async forward(
    { group: fromGroup, id: message }: MessageRef,
    group: string,
    options: CallOptions & Pick<SendOptions, "idempotencyKey"> = {},
  ): Promise<Sent> {
    const request = { group, fromGroup, message, idempotencyKey: options.idempotencyKey };
    const { id, seq, queued } = await this.api.forwardMessage(request, options);
    return { group, id, seq, queued };
  }

  /** Replaces the text of a message of this account, and its custom content if some is given. */
  edit(
    { group, id }: MessageRef,
    text: string,
    options: CallOptions & Pick<SendOptions, "custom"> = {},
  ): Promise<Outcome> {
    return this.api.editMessage({ group, message: id, text, custom: options.custom }, options);
  }

  /** Deletes a message for everybody. Its author may, and in a group so may an admin. */
  delete({ group, id }: MessageRef, options: CallOptions = {}): Promise<Outcome> {
    return this.api.deleteMessage({ group, message: id }, options);
  }

  /** Adds a reaction or, with `remove`, takes it back. */
  react(
    { group, id }: MessageRef,
    emoji: string,
    options: CallOptions & { remove?: boolean | undefined } = {},
  ): Promise<Outcome> {
    const request = { group, message: id, emoji, remove: options.remove };
    return this.api.react(request, options);
  }

  /** Marks messages as read, and queues a read receipt. */
  async markRead(group: string, options: MarkReadOptions = {}): Promise<void> {
    const { upTo: message, noReceipt } = options;
    await this.api.markRead({ group, message, noReceipt }, options);
  }

  /** Tells the members who are connected that this account is typing. Call it on every key press. */
  async setTyping(group: string, typing: boolean, options: CallOptions = {}): Promise<void> {
    await this.api.setTyping({ group, typing }, options);
  }

  /** Gives a message as it is now. */
  async get({ group, id }: MessageRef, options: CallOptions = {}): Promise<api.Message> {
    const request = { group, message: id };
    return present((await this.api.getMessage(request, options)).message);
  }

  /** Gives a page of messages, with joins and other news between them. */
  timeline(group: string, options: TimelineOptions = {}): Promise<api.GetTimelineResponse> {
    const { at, limit, withSilent } = options;
    return this.api.getTimeline({ group, anchor: anchor(at), limit, withSilent }, options);
  }

  /** Gives a page of the messages that have every word of `query`, newest first. */
  search(query: string, options: SearchOptions = {}): Promise<api.SearchMessagesResponse> {
    const { group, before, limit } = options;
    return this.api.searchMessages({ group, query, before, limit }, options);
  }

  /** Shows another account's message to the relay's operator, with proof of who sent it. */
  async report({ group, id }: MessageRef, reason = "", options: CallOptions = {}): Promise<void> {
    await this.api.reportMessage({ group, message: id, reason }, options);
  }

  /** Gives a group's messages as they are now, newest first, and fetches pages as it needs them. */
  async *history(
    group: string,
    options: HistoryOptions = {},
  ): AsyncGenerator<api.Message, void, undefined> {
    let { before } = options;
    do {
      const request = { group, before, limit: options.pageSize };
      const page = await this.api.listMessages(request, options);
      for (const message of page.messages.reverse()) {
        options.signal?.throwIfAborted();
        yield message;
      }
      before = page.older;
    } while (before !== undefined);
  }
}
