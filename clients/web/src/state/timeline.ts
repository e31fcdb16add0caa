/** The stretch of a conversation's rows that the page holds. */

import type { MessageInitShape } from "@bufbuild/protobuf";
import type {
  Event,
  GetTimelineRequestSchema,
  GetTimelineResponse,
  Message,
  TimelineRow,
} from "sheaf-api";

import type { Api } from "./api.js";

export type Row = { message: Message } | { event: Event };
type Anchor = MessageInitShape<typeof GetTimelineRequestSchema>["anchor"];

/** Rows shown at first, and added by each step in either direction. */
const PAGE = 100;
/** Past this, a step drops rows at the other end. */
const MOST_ROWS = 500;

/** Tells a row from the others, and stays the same from load to load. */
export function rowKey(row: Row): string {
  return "message" in row ? row.message.id : String(row.event.cursor);
}

export class Timeline {
  rows: Row[] = [];
  /** Whether the newest row is on the screen. While it is not, no row is dropped from the top. */
  atEnd = false;
  /** The message above which the line "Unread" stands. */
  unreadFrom: string | undefined;
  /** The message to scroll to, until the page has done so. */
  target: string | undefined;
  /** The message that the user has jumped to. */
  marked: string | undefined;

  /** The positions of the first and the last row, if the conversation goes on beyond them. */
  #first: bigint | undefined;
  #last: bigint | undefined;
  /** What the next load is to do, beside reading the rows again. */
  #step: "unread" | "end" | "earlier" | "later" | { around: string } | undefined = "unread";

  #moved = false;

  constructor(readonly group: string) {}

  get hasEarlier(): boolean {
    return this.#first !== undefined;
  }

  get hasLater(): boolean {
    return this.#last !== undefined;
  }

  get messages(): Message[] {
    return this.rows.flatMap((row) => ("message" in row ? row.message : []));
  }

  extend(direction: "earlier" | "later"): void {
    this.#step ??= direction;
  }

  jumpTo(message: string): void {
    this.#step = { around: message };
  }

  /** Takes note that messages may have new positions, as after a restore. */
  move(): void {
    this.#moved = true;
  }

  jumpToEnd(): void {
    if (this.hasLater) this.#step = "end";
    else this.atEnd = true;
  }

  /** A call must finish before the next one starts. */
  async load(api: Api): Promise<void> {
    const step = this.#step;
    const read = (anchor: Anchor, limit = PAGE): Promise<GetTimelineResponse> =>
      api.getTimeline({ group: this.group, anchor, limit });
    try {
      if (step === "unread") {
        const page = await read({ case: "firstUnread", value: true });
        this.unreadFrom = page.firstUnread;
        this.#arrive(page, page.firstUnread);
      } else if (typeof step === "object") {
        this.#arrive(await read({ case: "around", value: step.around }), step.around);
        this.marked = step.around;
      } else if (step === "end") {
        this.#arrive(await read(undefined), undefined);
      } else {
        await this.#reload(read, step);
      }
    } finally {
      // The first load is owed until it has worked, and a jump is tried once.
      const next = this.rows.length === 0 && !this.atEnd ? "unread" : undefined;
      if (this.#step === step) this.#step = next;
    }
  }

  #arrive(page: GetTimelineResponse, target: string | undefined): void {
    this.#show(page.rows, page.older, page.newer);
    [this.target, this.atEnd] = [target, target === undefined];
  }

  async #reload(
    read: (anchor: Anchor, limit?: number) => Promise<GetTimelineResponse>,
    step: "earlier" | "later" | undefined,
  ): Promise<void> {
    if (this.atEnd && step === undefined) {
      const page = await read(undefined, Math.max(PAGE, Math.min(this.rows.length, MOST_ROWS)));
      // The user may have scrolled up meanwhile.
      if (this.atEnd as boolean) {
        this.#show(page.rows, page.older, page.newer);
        return;
      }
    }
    let first = this.#first;
    const top = this.#moved ? this.messages[0] : undefined;
    this.#moved = false;
    if (top) {
      // If it has been erased instead, no position has changed.
      first = await read({ case: "around", value: top.id }, 1).then(
        (it) => it.older,
        () => first,
      );
    }
    const wanted = this.hasLater ? this.rows.length + (step ? PAGE : 0) : MOST_ROWS;
    if (step === "earlier" && first !== undefined) {
      first = (await read({ case: "before", value: first })).older;
    } else if (step === "later" && wanted > MOST_ROWS) {
      first = (await read({ case: "after", value: (first ?? 1n) - 1n })).newer ?? first;
    }
    const rows: TimelineRow[] = [];
    const limit = Math.min(wanted, MOST_ROWS);
    let after: bigint | undefined = (first ?? 1n) - 1n;
    do {
      const page = await read({ case: "after", value: after }, Math.max(1, limit - rows.length));
      if (rows.length === 0 && page.older === undefined) first = undefined;
      rows.push(...page.rows);
      after = page.newer;
    } while (after !== undefined && rows.length < limit);
    this.#show(rows, first, after);
  }

  #show(rows: TimelineRow[], first: bigint | undefined, last: bigint | undefined): void {
    this.rows = rows.flatMap(({ kind }): Row[] => {
      if (kind.case === "message") return [{ message: kind.value }];
      return kind.case === "notice" ? [{ event: kind.value }] : [];
    });
    [this.#first, this.#last] = [first, last];
    if (this.hasLater) this.atEnd = false;
  }
}
