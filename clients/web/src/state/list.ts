/** The list of conversations. */

import type { Group, Message } from "sheaf-api";

import type { Api } from "./api.js";

/** Rows shown at first, and added by each "Show more". */
const PAGE = 50;

export interface Listed {
  group: Group;
  lastMessage: Message | undefined;
}

export class List {
  rows: Listed[] = [];
  hasMore = false;
  /** Whether the archive is shown, in place of all other conversations. */
  archived = false;
  hasArchive = false;
  blocked: string[] = [];
  #wanted = PAGE;

  find(id: string): Group | undefined {
    return this.rows.find((it) => it.group.id === id)?.group;
  }

  extend(): void {
    this.#wanted = this.rows.length + PAGE;
  }

  showArchive(archived: boolean): void {
    [this.archived, this.rows, this.hasMore, this.#wanted] = [archived, [], false, PAGE];
  }

  async load(api: Api): Promise<void> {
    const { archived } = this;
    const { rows, more } = await listConversations(api, archived, this.#wanted);
    if (archived === this.archived) [this.rows, this.hasMore] = [rows, more];
    this.hasArchive = (await listConversations(api, true, 1)).rows.length > 0;
    this.blocked = (await api.listBlocked({})).names;
  }
}

/** Every conversation, the archived ones last. */
export async function allGroups(api: Api): Promise<Group[]> {
  const lists = [false, true].map((archived) => listConversations(api, archived, Infinity));
  return (await Promise.all(lists)).flatMap(({ rows }) => rows.map((it) => it.group));
}

async function listConversations(
  api: Api,
  archived: boolean,
  wanted: number,
): Promise<{ rows: Listed[]; more: boolean }> {
  // By id, since a conversation that moves down between two pages is on both.
  const rows = new Map<string, Listed>();
  let after: string | undefined;
  do {
    const limit = Math.min(wanted - rows.size, 1000);
    const page = await api.listConversations({ archived, after, limit });
    for (const { group, lastMessage } of page.conversations) {
      if (group) rows.set(group.id, { group, lastMessage });
    }
    after = page.next;
  } while (after !== undefined && rows.size < wanted);
  return { rows: [...rows.values()], more: after !== undefined };
}

export function isMuted({ mutedUntil }: Group): boolean {
  return Number(mutedUntil) * 1000 > Date.now();
}
