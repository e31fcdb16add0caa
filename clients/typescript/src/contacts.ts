import type { Contact } from "./api.js";
import { Calls } from "./calls.js";
import type { CallOptions } from "./options.js";

/** Other accounts. */
export class Contacts extends Calls {
  /** Lists the account keys seen under a name or one that looks like it, with safety numbers. */
  async list(name: string, options: CallOptions = {}): Promise<Contact[]> {
    return (await this.channel.repeat(options, (stub) => stub.listContacts({ name }))).contacts;
  }

  /** Accepts one of those keys, so that it no longer blocks sending. */
  async trust(
    { name, account }: Pick<Contact, "name" | "account">,
    options: CallOptions = {},
  ): Promise<void> {
    await this.channel.repeat(options, (stub) => stub.trustContact({ name, account }));
  }

  /** Withdraws the trust in one of those keys, so that it blocks sending wherever it is a member. */
  async distrust(
    { name, account }: Pick<Contact, "name" | "account">,
    options: CallOptions = {},
  ): Promise<void> {
    await this.channel.repeat(options, (stub) => stub.distrustContact({ name, account }));
  }

  /** Blocks an account's invitations and its direct conversation, or lifts the block. */
  async setBlocked(name: string, blocked: boolean, options: CallOptions = {}): Promise<void> {
    await this.channel.repeat(options, (stub) => stub.setBlocked({ name, blocked }));
  }

  /** Lists the names of the blocked accounts. */
  async blocked(options: CallOptions = {}): Promise<string[]> {
    return (await this.channel.repeat(options, (stub) => stub.listBlocked({}))).names;
  }
}
