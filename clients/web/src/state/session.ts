/** The page's state. It is only a copy of the daemon's: an event makes the page load it again. */

import type { Event, Group, Profile } from "sheaf-api";

import { skipped } from "../words.js";
import { type Api, type Host, type Outcome, type Peer, explain, isWrongToken } from "./api.js";
import type { Link } from "./link.js";
import { Outbox } from "./outbox.js";
import { Thread } from "./thread.js";

const RETRY_MS = 1000;
const TYPING_MS = 6000;

type Phase = "starting" | "locked" | "unregistered" | "ready";

export class Session {
  readonly api: Api;
  phase: Phase = "starting";
  profile: Profile | undefined;
  peers: Peer[] = [];
  groups: Group[] = [];
  thread: Thread | undefined;
  /** Why the daemon is out of reach. */
  trouble: string | undefined;
  /** Why the daemon is not connected to the relay. */
  offline: string | undefined;
  toast: string | undefined;
  /** Whether the open conversation is on the screen. */
  inView: () => boolean = () => false;
  onChange: () => void = () => undefined;

  readonly #stopped = new AbortController();
  readonly #outboxes = new Map<string, Outbox>();
  #stale = false;
  #loading = false;

  constructor(
    readonly link: Link,
    readonly host: Host,
  ) {
    this.api = host.api;
    void this.#run();
  }

  stop(): void {
    this.#stopped.abort();
  }

  open(group: string): void {
    if (this.thread?.id !== group) this.thread = new Thread(group);
    this.onChange();
    this.refresh();
  }

  outbox(group: string): Outbox {
    const outbox = this.#outboxes.get(group) ?? new Outbox(this, group);
    this.#outboxes.set(group, outbox);
    return outbox;
  }

  tell(toast: string | undefined): void {
    this.toast = toast;
    this.onChange();
  }

  /** Tells the user what a request left undone. Resolves to whether the daemon took it. */
  async act(request: Promise<Outcome>): Promise<boolean> {
    try {
      this.report(await request);
      return true;
    } catch (error) {
      this.tell(explain(error));
      return false;
    }
  }

  report(outcome: Outcome): void {
    const notes = outcome.skipped?.map(skipped) ?? [];
    if (outcome.queued) notes.push(`Queued: ${outcome.queued.message}`);
    this.tell(notes.length > 0 ? notes.join("\n") : undefined);
    this.refresh();
  }

  /** Loads the state again. Any number of calls during a load cause just one more load. */
  refresh(): void {
    this.#stale = true;
    if (this.#loading || !this.profile) return;
    this.#loading = true;
    void this.#drain();
  }

  async #drain(): Promise<void> {
    while (this.#stale && !this.#stopped.signal.aborted) {
      this.#stale = false;
      try {
        await this.#load();
        this.phase = "ready";
      } catch (error) {
        this.toast = explain(error);
      }
      this.onChange();
    }
    this.#loading = false;
  }

  async #load(): Promise<void> {
    const groups: Group[] = [];
    for await (const { group } of this.api.listGroups({})) if (group) groups.push(group);
    this.groups = groups.sort((a, b) => Number(b.activeAt - a.activeAt));

    const find = (id?: string): Group | undefined => groups.find((it) => it.id === id);
    // A conversation that was opened during this load may be too new to be in the list.
    if (!find(this.thread?.id) && !this.#stale) {
      const first = find(this.link.group) ?? groups[0];
      this.thread = first && new Thread(first.id);
    }
    const thread = this.thread;
    await thread?.load(this.api);
    const last = thread?.rows.findLast((row) => "message" in row)?.message.id;
    if (thread?.group?.unread && last !== undefined && thread === this.thread && this.inView()) {
      await this.api.markRead({ group: thread.id, message: last });
      const listed = find(thread.id);
      if (listed) listed.unread = 0n;
    }
  }

  async #run(): Promise<void> {
    while (!this.#stopped.signal.aborted) {
      try {
        await this.#follow();
      } catch (error) {
        this.trouble = explain(error);
        if (isWrongToken(error)) {
          this.phase = "locked";
          this.stop();
        }
      }
      this.onChange();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }

  async #follow(): Promise<void> {
    this.profile = (await this.api.getStatus({})).profile;
    this.peers = await this.host.peers();
    this.trouble = undefined;
    if (!this.profile) {
      this.phase = "unregistered";
      return;
    }
    const { signal } = this.#stopped;
    const events = this.api.readEvents({ follow: true, fromNow: true }, { signal });
    for await (const { event } of events) if (event) this.#handle(event);
  }

  #handle({ kind, group }: Event): void {
    if (kind.case === "transfer") return;
    if (kind.case === "typing") {
      this.#setTyping(group, kind.value.name, kind.value.typing);
      return;
    }
    if (kind.case === "message") this.#setTyping(group, kind.value.sender, false);
    // There is no reason while the first attempt is under way.
    if (kind.case === "connection") {
      const { online, reason } = kind.value;
      this.offline = online || reason === "" ? undefined : reason;
    }
    this.refresh();
  }

  #setTyping(group: string, name: string, typing: boolean): void {
    if (this.thread?.id !== group) return;
    const timers = this.thread.typing;
    clearTimeout(timers.get(name));
    timers.delete(name);
    if (typing) {
      timers.set(
        name,
        window.setTimeout(() => this.#setTyping(group, name, false), TYPING_MS),
      );
    }
    this.onChange();
  }
}
