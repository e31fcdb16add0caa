/** What has been written in each conversation, and not yet sent. */

import { Stored } from "./stored.js";

export interface Draft {
  group: string;
  text: string;
  /** Only the id of the message that it answers, since that may be deleted or disappear. */
  replyTo?: string | undefined;
}

export class Drafts {
  readonly #stored: Stored<Draft>;
  /** The files that are to go with each. They do not outlast a reload. */
  readonly #files = new Map<string, File[]>();

  constructor(device: string) {
    this.#stored = new Stored("drafts", device);
  }

  get(group: string): Draft {
    return this.#stored.items.find((it) => it.group === group) ?? { group, text: "" };
  }

  change(group: string, change: Partial<Omit<Draft, "group">>): void {
    const draft = { ...this.get(group), ...change };
    const others = this.#stored.items.filter((it) => it.group !== group);
    const empty = draft.text === "" && draft.replyTo === undefined;
    this.#stored.items = empty ? others : [...others, draft];
  }

  files(group: string): File[] {
    return this.#files.get(group) ?? [];
  }

  setFiles(group: string, files: File[]): void {
    this.#files.set(group, files);
  }

  /** Gives a draft, and empties it. */
  take(group: string): Draft {
    const draft = this.get(group);
    this.#stored.remove((it) => it === draft);
    return draft;
  }

  /** Puts a text in front of what has been written since. */
  putBack({ group, text, replyTo }: Draft): void {
    const since = this.get(group);
    this.change(group, {
      text: [text, since.text].filter(Boolean).join("\n"),
      replyTo: replyTo ?? since.replyTo,
    });
  }
}
