import { create } from "@bufbuild/protobuf";

import * as api from "./api.js";
import { Calls, keyOrRandom, present } from "./calls.js";
import type { Channel } from "./channel.js";
import type { Stub } from "./connection.js";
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

/** How far a group has been read. */
export interface MarkReadOptions extends CallOptions {
  /** The id of the last message read; by default, the newest. */
  upTo?: string | undefined;
  /** Tell nobody, not even this account's other devices. */
  noReceipt?: boolean | undefined;
}

/** Writing and reading messages. */
export class Messages extends Calls {
  /** Sends a message, and returns once the relay has it or is out of reach. */
  send(group: string, text: string, options: SendOptions = {}): Promise<Sent> {
    return deliver(this.channel, group, text, options, (stub, draft) => stub.sendMessage(draft));
  }

  /** Replaces the text of a message of this account. */
  edit({ group, id }: MessageRef, text: string, options: CallOptions = {}): Promise<Outcome> {
    return this.channel.once(options, (stub) => stub.editMessage({ group, message: id, text }));
  }

  /** Deletes a message for everybody. For its author and, in a group, for admins. */
  delete({ group, id }: MessageRef, options: CallOptions = {}): Promise<Outcome> {
    return this.channel.once(options, (stub) => stub.deleteMessage({ group, message: id }));
  }

  /** Adds a reaction or, with `remove`, takes it back. */
  react(
    { group, id }: MessageRef,
    emoji: string,
    options: CallOptions & { remove?: boolean | undefined } = {},
  ): Promise<Outcome> {
    const request = { group, message: id, emoji, remove: options.remove };
    return this.channel.once(options, (stub) => stub.react(request));
  }

  /** Marks messages as read, and queues a read receipt. */
  async markRead(group: string, options: MarkReadOptions = {}): Promise<void> {
    const { upTo: message, noReceipt, signal } = options;
    // By the time of a second attempt, the newest may be one that the user has not seen.
    const policy = { signal, repeatable: message !== undefined };
    await this.channel.call(policy, (stub) => stub.markRead({ group, message, noReceipt }));
  }

  /** Tells the members who are connected that this account is typing. Call it on every key press. */
  async setTyping(group: string, typing: boolean, options: CallOptions = {}): Promise<void> {
    await this.channel.repeat(options, (stub) => stub.setTyping({ group, typing }));
  }

  /** Gives a message as it is now. */
  async get({ group, id }: MessageRef, options: CallOptions = {}): Promise<api.Message> {
    const request = { group, message: id };
    return present(
      (await this.channel.repeat(options, (stub) => stub.getMessage(request))).message,
    );
  }

  /** Gives a group's messages as they are now, newest first, and fetches pages as it needs them. */
  async *history(
    group: string,
    options: HistoryOptions = {},
  ): AsyncGenerator<api.Message, void, undefined> {
    let { before } = options;
    do {
      const request = { group, before, limit: options.pageSize };
      const page = await this.channel.repeat(options, (stub) => stub.listMessages(request));
      for (const message of page.messages.reverse()) {
        options.signal?.throwIfAborted();
        yield message;
      }
      before = page.older;
    } while (before !== undefined);
  }
}

/**
 * Makes a send, with the same idempotency key in every attempt.
 * @internal
 */
export async function deliver(
  channel: Channel,
  group: string,
  text: string,
  { replyTo, custom, idempotencyKey: chosen, signal }: SendOptions,
  invoke: (stub: Stub, draft: api.SendMessageRequest) => Promise<Omit<Sent, "group">>,
): Promise<Sent> {
  const idempotencyKey = keyOrRandom(chosen);
  const draft = create(api.SendMessageRequestSchema, {
    group,
    text,
    replyTo,
    custom,
    idempotencyKey,
  });
  const policy = { signal, repeatable: true, idempotencyKey };
  const { id, seq, queued } = await channel.call(policy, (stub) => invoke(stub, draft));
  return { group, id, seq, queued };
}
