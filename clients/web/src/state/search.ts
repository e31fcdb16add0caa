/** The search for messages. It runs again after an event, so that no hit outlasts its message. */

import type { Group, Message } from "sheaf-api";

import { type Api, explain } from "./api.js";
import { allGroups } from "./list.js";

/** Hits shown at first, and added by each "Show more". */
const PAGE = 30;

interface Found {
  hits: Message[];
  hasMore: boolean;
  /** Why there are none. */
  problem?: string;
}

export class Search {
  query = "";
  /** The conversation that it is limited to. */
  scope: Group | undefined;
  /** Absent until the daemon has answered. */
  found: Found | undefined;
  /** Every conversation by its id, as of the search's start or of a hit in a new one. */
  groups = new Map<string, Group>();
  /** How often the user has asked for its field. */
  calls = 0;
  #wanted = PAGE;

  get active(): boolean {
    return this.query.trim() !== "";
  }

  set(query: string, scope: Group | undefined): void {
    if (!this.active || scope !== this.scope)
      [this.found, this.groups] = [undefined, new Map<string, Group>()];
    [this.query, this.scope, this.#wanted] = [query, scope, PAGE];
  }

  extend(): void {
    this.#wanted += PAGE;
  }

  async load(api: Api): Promise<void> {
    if (!this.active) return;
    const { scope } = this;
    const found = await this.#find(api).catch((error: unknown): Found => ({
      hits: [],
      hasMore: false,
      problem: explain(error),
    }));
    if (this.groups.size === 0 || found.hits.some((it) => !this.groups.has(it.group))) {
      this.groups = new Map((await allGroups(api)).map((it) => [it.id, it]));
    }
    if (scope === this.scope) this.found = found;
  }

  async #find(api: Api): Promise<Found> {
    const request = { query: this.query, group: this.scope?.id, limit: PAGE };
    const hits: Message[] = [];
    let before: bigint | undefined;
    do {
      const page = await api.searchMessages({ ...request, before });
      hits.push(...page.messages);
      before = page.older;
    } while (before !== undefined && hits.length < this.#wanted);
    return { hits, hasMore: before !== undefined };
  }
}
