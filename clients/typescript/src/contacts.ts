import type { Contact } from "./api.js";
import { Calls } from "./calls.js";
import type { CallOptions } from "./options.js";

/** Other accounts. */
export class Contacts extends Calls {
  /** Lists the account keys seen under a name or one that looks like it, with safety numbers. */
  async list(name: string, options: CallOptions = {}): Promise<Contact[]> {
    return (await this.api.listContacts({ name }, options)).contacts;
  }

  /** Accepts one of those keys, so that it no longer blocks sending. */
  async trust(
    { name, account }: Pick<Contact, "name" | "account">,
    options: CallOptions = {},
  ): Promise<void> {
    await this.api.trustContact({ name, account }, options);
  }

  /** Withdraws the trust in one of those keys, so that it blocks sending wherever it is a member. */
  async distrust(
    { name, account }: Pick<Contact, "name" | "account">,
    options: CallOptions = {},
  ): Promise<void> {
    await this.api.distrustContact({ name, account }, options);
  }

  /** Blocks an account's invitations and its direct conversation, or lifts the block. */
  async setBlocked(name: string, blocked: boolean, options: CallOptions = {}): Promise<void> {
    await this.api.setBlocked({ name, blocked }, options);
  }

  /** Lists the names of the blocked accounts. */
  async blocked(options: CallOptions = {}): Promise<string[]> {
    return (await this.api.listBlocked({}, options)).names;
  }
}
