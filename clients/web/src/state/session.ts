/** The page's state. It is only a copy of the daemon's: an event makes the page load it again. */

import { type Event, type Group, GroupStatus, type Profile, Reason } from "sheaf-api";

import { skipped } from "../words/events.js";
import { closed } from "../words/names.js";
import {
  type Api,
  type Host,
  type Outcome,
  type Peer,
  explain,
  isWrongToken,
  pause,
} from "./api.js";
import { Drafts } from "./drafts.js";
import { Foundings } from "./foundings.js";
import type { Link } from "./link.js";
import { List } from "./list.js";
import { Outbox } from "./outbox.js";
import { Pictures } from "./pictures.js";
import { type Pane, type Place, currentPlace, pushPlace, replacePlace } from "./place.js";
import { Search } from "./search.js";
import { Thread } from "./thread.js";
import { type Change, Toast } from "./toast.js";

/** The wait between loads while events keep coming. */
const FLOOD_MS = 150;
/** The events after which a quoted message is as it was. */
const HARMLESS = new Set(["message", "queued", "read", "reacted", "preferencesChanged"]);

type Phase = "starting" | "locked" | "unregistered" | "ready";

/** What the user has begun in this tab, and the daemon does not have yet. */
export interface Desk {
  device: string;
  drafts: Drafts;
  outbox: Outbox;
  foundings: Foundings;
}

export class Session {
  readonly api: Api;
  phase: Phase = "starting";
  profile: Profile | undefined;
  /** There is one as soon as there is a profile. */
  desk: Desk | undefined;
  peers: Peer[] = [];
  /** Seconds after which the home erases a message, or 0. */
  retention = 0n;
  readonly list = new List();
  readonly search = new Search();
  readonly pictures: Pictures;
  /** How much of a message's file has been moved, from 0 to 1, by the message's id. */
  readonly transfers = new Map<string, number>();
  /** Absent until the user or the first load has chosen one. */
  place: Place | undefined;
  thread: Thread | undefined;
  /** How often a conversation has been opened, also the one that was open already. */
  openings = 0;
  /** How often the account's profile or a device's name has changed. */
  accountChanges = 0;
  /** Why the daemon is out of reach. */
  trouble: string | undefined;
  /** Why the daemon is not connected to the relay. */
  offline: string | undefined;
  readonly toast = new Toast();
  /** Whether the open conversation is on the screen. */
  inView: () => boolean = () => false;
  onChange: () => void = () => undefined;

  readonly #stop = new AbortController();
  readonly stopped = this.#stop.signal;
  #stale = false;
  #loading = false;

  constructor(
    readonly link: Link,
    readonly host: Host,
  ) {
    this.api = host.api;
    this.pictures = new Pictures(host.api);
    this.arrive();
    void this.#run();
  }

  get connected(): boolean {
    return this.offline === undefined && this.trouble === undefined;
  }

  stop(): void {
    this.#stop.abort();
  }

  /** Opens a conversation at a message, or else at its first unread one. */
  open(group: string, message?: string): void {
    this.openings++;
    if (this.thread?.id !== group) this.thread = new Thread(group);
    if (message !== undefined) this.thread.timeline.jumpTo(message);
    if (this.list.find(group)?.markedUnread) {
      void this.act(this.api.setPreferences({ group, markedUnread: false }));
    }
    pushPlace({ group, pane: "chat" });
    this.arrive();
  }

  /** Leaves a conversation for the list, if it is the open one. */
  close(group: string): void {
    if (this.thread?.id !== group) return;
    pushPlace({ group: undefined, pane: "list" });
    this.arrive();
  }

  /** Leads to the search, over one conversation or all. */
  startSearch(scope: Group | undefined): void {
    this.search.calls++;
    this.search.set(this.search.query, scope);
    replacePlace({ group: this.thread?.id, pane: "list" });
    this.arrive();
  }

  show(pane: Pane): void {
    pushPlace({ group: this.thread?.id, pane });
    this.arrive();
  }

  /** Goes to the place that the browser's history is at. */
  arrive(): void {
    this.place = currentPlace() ?? this.place;
    const group = this.place?.group;
    if (this.thread?.id !== group)
      this.thread = group === undefined ? undefined : new Thread(group);
    this.onChange();
    this.refresh();
  }

  dismiss(): void {
    this.toast.clear();
    this.onChange();
  }

  /** Tells the user something, until it is dismissed or one of these changes comes. */
  tell(text: string, ...until: Change[]): void {
    this.toast.clear();
    this.toast.add(text, ...until);
    this.onChange();
  }

  /** Tells the user why a call failed. */
  complain(error: unknown): void {
    if (this.host.refusal(error) === undefined) this.tell(explain(error), "online");
    else this.tell(explain(error));
  }

  /** Tells the user what a request left undone. Resolves to whether the daemon took it. */
  async act(request: Promise<Outcome>): Promise<boolean> {
    try {
      this.report(await request);
      return true;
    } catch (error) {
      this.complain(error);
      return false;
    }
  }

  report({ skipped: left = [], queued, note, awaited }: Outcome): void {
    this.toast.clear();
    for (const it of left) this.toast.add(skipped(it));
    if (note !== undefined) this.toast.add(note, `listed ${awaited ?? ""}`);
    if (queued) this.toast.add(`Queued: ${queued.message}`, "online", "delivered");
    this.onChange();
    this.refresh();
  }

  /** Loads the state again. Any number of calls during a load cause just one more load. */
  refresh(): void {
    this.#stale = true;
    if (this.#loading || !this.desk) return;
    this.#loading = true;
    void this.#drain(this.desk);
  }

  async #drain(desk: Desk): Promise<void> {
    for (let loads = 0; this.#stale && !this.stopped.aborted; loads++) {
      if (loads > 2) await pause(FLOOD_MS);
      this.#stale = false;
      try {
        const loaded = desk.outbox.expectLoad();
        await this.#loadList();
        if (this.thread) await this.#loadThread(this.thread, desk);
        loaded();
        await this.search.load(this.api);
        if (this.phase !== "locked") this.phase = "ready";
      } catch (error) {
        this.complain(error);
        // A jump has failed, and the rows are still to be loaded.
        if (this.host.refusal(error) === Reason.UNKNOWN_MESSAGE) this.#stale = true;
      }
      this.onChange();
    }
    this.#loading = false;
  }

  async #loadList(): Promise<void> {
    ({ profile: this.profile, retention: this.retention } = await this.api.getStatus({}));
    await this.list.load(this.api);
    const groups = this.list.rows.map((it) => it.group);
    for (const it of groups) if (closed(it) === undefined) this.toast.expire(`listed ${it.id}`);
    // A request that was made during this load may be too new to be in the list.
    if (!this.#stale && groups.every((it) => it.queuedRequests === 0n)) {
      this.toast.expire("delivered");
    }
    // Only a tab that has been nowhere is led to a conversation.
    const first = groups.find((it) => it.id === this.link.group) ?? groups[0];
    if (!this.place && first) this.#redirect(first.id);
  }

  async #loadThread(thread: Thread, { drafts, foundings }: Desk): Promise<void> {
    const { replyTo } = drafts.get(thread.id);
    const group = await thread.load(this.host, replyTo);
    if (thread !== this.thread || this.stopped.aborted) return;
    if (!group || group.status === GroupStatus.DECLINED) {
      drafts.take(thread.id);
      this.#redirect(undefined);
      return;
    }
    if (group.id !== thread.id) {
      // Two direct conversations with one person have become one.
      drafts.putBack({ ...drafts.take(thread.id), group: group.id });
      this.#redirect(group.id);
      return;
    }
    foundings.seen(group);
    if (replyTo !== undefined && replyTo === drafts.get(group.id).replyTo) {
      const original = thread.find(replyTo);
      if (!original || original.deleted) drafts.change(group.id, { replyTo: undefined });
    }
    const last = thread.timeline.messages.at(-1)?.id;
    if (group.unread && last !== undefined && thread.timeline.atEnd && this.inView()) {
      await this.api.markRead({ group: group.id, message: last });
      for (const it of [group, this.list.find(group.id)]) if (it) it.unread = it.mentions = 0n;
    }
  }

  /** Changes the open conversation without a step that Back would undo. */
  #redirect(group: string | undefined): void {
    if (this.stopped.aborted) return;
    replacePlace({ group, pane: group === undefined ? "list" : "chat" });
    this.arrive();
  }

  async #run(): Promise<void> {
    while (!this.stopped.aborted) {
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
      await pause();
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
    const { device } = this.profile;
    if (this.desk?.device !== device) {
      const [drafts, outbox] = [new Drafts(device), new Outbox(this, device)];
      this.desk = { device, drafts, outbox, foundings: new Foundings(this.api, device) };
    }
    await this.host.follow((event) => this.#handle(event), this.stopped);
  }

  #handle({ kind, group }: Event): void {
    const open = this.thread?.id === group ? this.thread : undefined;
    if (kind.case === "transfer") {
      const { message, progress } = kind.value;
      if (!progress || progress.done === progress.total) this.transfers.delete(message);
      else this.transfers.set(message, Number(progress.done) / Number(progress.total));
      this.onChange();
      return;
    }
    if (kind.case === "typing") {
      open?.setTyping(kind.value.name, kind.value.typing, this.onChange);
      return;
    }
    if (kind.case === "message") open?.setTyping(kind.value.sender, false, this.onChange);
    if (!HARMLESS.has(kind.case ?? "")) this.thread?.doubt();
    if (kind.case === "historyChanged") open?.timeline.move();
    if (kind.case === "accountChanged") this.accountChanges++;
    if (kind.case === "failed") this.transfers.delete(kind.value.message?.id ?? "");
    if (kind.case === "queued") {
      this.desk?.outbox.recognise(kind.value.idempotencyKey, kind.value.message);
    }
    if (kind.case === "connection") {
      const { online, reason } = kind.value;
      // There is no reason while the first attempt is under way.
      this.offline = online || reason === "" ? undefined : reason;
      if (online) this.toast.expire("online");
      this.transfers.clear();
      void this.desk?.outbox.drain();
    }
    this.refresh();
  }
}
