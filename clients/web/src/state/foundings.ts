/** The groups that were asked for and are not known to be there. Asking again founds no second one. */

import type { CreateGroupResponse, Group } from "sheaf-api";

import { type Api, newKey } from "./api.js";
import { Stored } from "./stored.js";

interface Founding {
  /** Its title and people. */
  request: string;
  idempotencyKey: string;
  /** Its id, once the daemon has answered. */
  group?: string;
}

export class Foundings {
  readonly #api: Api;
  readonly #open: Stored<Founding>;

  constructor(api: Api, device: string) {
    this.#api = api;
    this.#open = new Stored("foundings", device);
  }

  async create(title: string, people: string[]): Promise<CreateGroupResponse> {
    const names = people.toSorted();
    const request = JSON.stringify([title, names]);
    const earlier = this.#open.items.find((it) => it.request === request);
    const idempotencyKey = earlier?.idempotencyKey ?? newKey();
    const note = (founding: Founding): void => {
      this.#open.items = [...this.#open.items.filter((it) => it.request !== request), founding];
    };
    note({ request, idempotencyKey });
    const response = await this.#api.createGroup({ title, names, idempotencyKey });
    note({ request, idempotencyKey, group: response.group });
    return response;
  }

  /** Takes note that the user has a group open. Once the relay has it too, its like is a new group. */
  seen({ id, queuedRequests }: Group): void {
    if (queuedRequests === 0n) this.#open.remove((it) => it.group === id);
  }
}
