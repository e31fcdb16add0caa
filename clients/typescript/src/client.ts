import { Account } from "./account.js";
import { type Event, type GetStatusResponse, type Image } from "./api.js";
import { Attachments } from "./attachments.js";
import { type Api, createApi, present } from "./calls.js";
import type { Channel } from "./channel.js";
import { Contacts } from "./contacts.js";
import type { Stub } from "./endpoint.js";
import { UnavailableError } from "./errors.js";
import { Groups } from "./groups.js";
import { History } from "./history.js";
import { InviteLinks } from "./invites.js";
import { Messages } from "./messages.js";
import type { CallOptions } from "./options.js";
import { Readers } from "./readers.js";

/** Which events to read. */
export interface EventsOptions extends CallOptions {
  /**
   * A name under which the home keeps the cursor. Reading starts with the first event that has not
   * been handled, and an event counts as handled once the next is asked for. `after` and `fromNow`
   * then apply only to a new reader, and there is no `group`.
   */
  reader?: string | undefined;
  /** Only this group's events, and `connection`. */
  group?: string | undefined;
  /** The cursor of the last event already read. By default, reading starts at the beginning. */
  after?: bigint | undefined;
  /** Start after the last event that is stored when the iteration begins. */
  fromNow?: boolean | undefined;
  /** False ends after the stored events. By default, new ones follow until `close`. */
  follow?: boolean | undefined;
}

/** One device of one account. `open` and `connect` make it. */
export class Client implements AsyncDisposable {
  /** The calls of daemon.proto as they are, for those that have no method of their own. */
  readonly api: Api;
  readonly account: Account;
  readonly attachments: Attachments;
  readonly contacts: Contacts;
  readonly groups: Groups;
  readonly history: History;
  readonly inviteLinks: InviteLinks;
  readonly messages: Messages;
  readonly readers: Readers;
  readonly #channel: Channel;

  /** @internal */
  constructor(channel: Channel) {
    this.#channel = channel;
    this.api = createApi(channel);
    this.account = new Account(channel, this.api);
    this.attachments = new Attachments(channel, this.api);
    this.contacts = new Contacts(channel, this.api);
    this.groups = new Groups(channel, this.api);
    this.history = new History(channel, this.api);
    this.inviteLinks = new InviteLinks(channel, this.api);
    this.messages = new Messages(channel, this.api);
    this.readers = new Readers(channel, this.api);
  }

  /**
   * Gives a client for one of the daemon's further homes, which `register` or `joinLink` makes. It
   * shares this client's connection and lasts as long; closing it does nothing. `passphrase`, by
   * default this client's, locks a new home, and lets `register` unlock one that the daemon could not.
   */
  home(name: string, { passphrase }: { passphrase?: string | undefined } = {}): Client {
    return new Client(this.#channel.choosing(name, passphrase));
  }

  /** Describes the daemon and its device. */
  status(options: CallOptions = {}): Promise<GetStatusResponse> {
    return this.api.getStatus({}, options);
  }

  /** Gives an `avatar` or a group's `image`. An id always stands for the same bytes. */
  async image(id: string, options: CallOptions = {}): Promise<Image> {
    return present((await this.api.getImage({ id }, options)).image);
  }

  /**
   * Catches up with the relay and carries out what is queued, as the daemon also does by itself.
   * With `maxSilenceMs`, a relay that is silent for that long counts as out of reach.
   */
  async sync(options: CallOptions & { maxSilenceMs?: number | undefined } = {}): Promise<void> {
    await this.api.sync({ maxSilenceMs: options.maxSilenceMs }, options);
  }

  /**
   * Gives the device's events, each stored one exactly once, across restarts of the daemon. When
   * following, a `connection` event comes first, and again after each restart.
   */
  async *events(options: EventsOptions = {}): AsyncGenerator<Event, void, undefined> {
    const { reader, group, follow = true, signal } = options;
    let { after, fromNow } = options;
    const call = { name: "readEvents", resumes: true, endless: follow, signal } as const;
    // The cursors of the last event handled, and of the last that the home has been told of.
    let [handled, told] = [0n, 0n];
    async function advance(stub: Stub): Promise<void> {
      if (reader === undefined || told === handled) return;
      await stub.advanceReader({ name: reader, cursor: handled });
      told = handled;
    }
    try {
      yield* this.#channel.stream(call, async function* (stub) {
        await advance(stub);
        for await (const { event } of stub.readEvents({ reader, group, after, follow, fromNow })) {
          if (!event) continue;
          [after, fromNow] = [event.cursor, false];
          yield event;
          handled = event.cursor;
          await advance(stub);
        }
        if (follow) throw new UnavailableError("the daemon ended the stream");
      });
    } catch (error) {
      if (!(follow && this.#channel.closed)) throw error;
    }
  }

  /** Ends the calls under way, and stops the daemon if this client started it. */
  close(): Promise<void> {
    return this.#channel.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
