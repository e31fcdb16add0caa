/** What outlasts a reload, and goes with the tab. */

/** A list in the tab's session storage. Another device at the same address has a list of its own. */
export class Stored<Item> {
  readonly #key: string;
  #items: readonly Item[];

  constructor(name: string, device: string) {
    this.#key = `${name} ${device}`;
    this.#items = JSON.parse(sessionStorage.getItem(this.#key) ?? "[]") as Item[];
  }

  get items(): readonly Item[] {
    return this.#items;
  }

  set items(items: readonly Item[]) {
    this.#items = items;
    // First, so that no old text stays if the new list does not fit.
    sessionStorage.removeItem(this.#key);
    try {
      if (items.length > 0) sessionStorage.setItem(this.#key, JSON.stringify(items));
    } catch {
      // The storage is full, so the list lasts only until a reload.
    }
  }

  remove(unwanted: (item: Item) => boolean): void {
    if (this.#items.some(unwanted)) this.items = this.#items.filter((it) => !unwanted(it));
  }
}
