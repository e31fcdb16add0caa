/** The open conversation. */

import { type Group, type JoinRequest, type Member, type Message, Reason } from "sheaf-api";

import { nameOf } from "../words/names.js";
import { type Host, unless } from "./api.js";
import { Timeline } from "./timeline.js";

const TYPING_MS = 6000;
const BY_NAME = new Intl.Collator(undefined, { numeric: true });

export class Thread {
  /** Absent until the first load. */
  group: Group | undefined;
  members: Member[] = [];
  /** Who waits for an admin's approval. */
  requests: JoinRequest[] = [];
  readonly timeline: Timeline;
  /** Who is typing, and the timer that ends it. */
  readonly typing = new Map<string, number>();
  /** The message that is being edited. It is not stored, since the message may disappear. */
  editing: { id: string; text: string } | undefined;

  #byName = new Map<string, Member>();
  /** The messages in the rows, and those beyond them that are quoted or edited, by id. */
  #messages = new Map<string, Message | undefined>();
  /** The latter, as long as no event may have changed them. */
  #beyond = new Map<string, Message | undefined>();

  constructor(readonly id: string) {
    this.timeline = new Timeline(id);
  }

  find(id: string | undefined): Message | undefined {
    return this.#messages.get(id ?? "");
  }

  member(name: string | undefined): Member | undefined {
    return this.#byName.get(name ?? "");
  }

  /** What to call the account of this name. */
  readonly who = (name: string): string => nameOf(this.member(name) ?? { name, displayName: "" });

  setTyping(name: string, typing: boolean, onChange: () => void): void {
    clearTimeout(this.typing.get(name));
    const had = this.typing.delete(name);
    const end = (): void => this.setTyping(name, false, onChange);
    if (typing) this.typing.set(name, window.setTimeout(end, TYPING_MS));
    if (had || typing) onChange();
  }

  /** Has the next load read the quoted messages again. */
  doubt(): void {
    this.#beyond = new Map();
  }

  /**
   * Loads the conversation and the message that its draft answers. Gives nothing if the device has no
   * such conversation. A call must finish before the next one starts.
   */
  load(host: Host, replyTo: string | undefined): Promise<Group | undefined> {
    return unless(host, Reason.UNKNOWN_GROUP, this.#load(host, replyTo));
  }

  async #load(host: Host, replyTo: string | undefined): Promise<Group | undefined> {
    const { api } = host;
    await this.timeline.load(api);
    const editing = this.editing?.id;
    await this.#loadQuoted(host, [replyTo, editing]);
    if (editing === this.editing?.id && (this.find(editing)?.deleted ?? true)) {
      this.editing = undefined;
    }

    const parts = [];
    for await (const part of api.getGroup({ group: this.id })) parts.push(part);
    const group = parts[0]?.group;
    const waiting = group?.joinRequests
      ? await api.listJoinRequests({ group: this.id })
      : undefined;
    this.group = group;
    this.requests = waiting?.requests ?? [];
    this.members = parts
      .flatMap((part) => part.members)
      .sort((a, b) => BY_NAME.compare(nameOf(a), nameOf(b)));
    this.#byName = new Map(this.members.map((it) => [it.name, it]));
    return group;
  }

  async #loadQuoted(host: Host, further: (string | undefined)[]): Promise<void> {
    const [shown, beyond] = [this.timeline.messages, this.#beyond];
    const all = new Map<string, Message | undefined>(shown.map((it) => [it.id, it]));
    for (const message of [...further, ...shown.map((it) => it.replyTo)]) {
      if (message === undefined || all.has(message)) continue;
      if (!beyond.has(message)) {
        const call = host.api.getMessage({ group: this.id, message });
        beyond.set(message, (await unless(host, Reason.UNKNOWN_MESSAGE, call))?.message);
      }
      all.set(message, beyond.get(message));
    }
    this.#messages = all;
  }
}
