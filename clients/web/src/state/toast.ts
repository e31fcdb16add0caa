/** The notice at the top of the page. */

/** What makes a notice untrue: the connection is back, the relay has all that was queued, or a group is listed. */
export type Change = "online" | "delivered" | `listed ${string}`;

export class Toast {
  #lines: { text: string; until: Change[] }[] = [];

  get text(): string | undefined {
    return this.#lines.map((it) => it.text).join("\n") || undefined;
  }

  clear(): void {
    this.#lines = [];
  }

  add(text: string, ...until: Change[]): void {
    this.#lines.push({ text, until });
  }

  expire(change: Change): void {
    this.#lines = this.#lines.filter((it) => !it.until.includes(change));
  }
}
