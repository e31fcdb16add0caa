import * as api from "./api.js";
import { Calls, imageField, present, type State } from "./calls.js";
import { RefusedError } from "./errors.js";
import type { CallOptions } from "./options.js";

/** What a change to a group or a message gives. */
export interface Outcome {
  /** Set if the relay does not have the request yet. It is stored, and must not be made again. */
  queued?: api.Queued | undefined;
}

/** What else goes with founding a group. */
export interface CreateOptions extends CallOptions {
  /** Calls with one key found one group, also across restarts. Random by default. */
  idempotencyKey?: string | undefined;
}

/** Which page of the list to read. */
export interface ConversationsOptions extends CallOptions {
  /** The archived conversations, in place of all others. */
  archived?: boolean | undefined;
  /** The `next` of the page before. */
  after?: string | undefined;
  /** At most 1,000, and 50 by default. */
  limit?: number | undefined;
}

/** What the user chooses for a conversation. What is absent stays as it is. */
export type Preferences = Partial<
  Pick<api.Group, "mutedUntil" | "archived" | "pinned" | "markedUnread">
>;

/** What to change about a group. What is absent stays as it is. */
export interface GroupUpdate {
  title?: string | undefined;
  description?: string | undefined;
  /** Seconds after which new messages disappear; 0 turns that off. */
  disappearAfter?: number | bigint | undefined;
  /** A PNG, JPEG, WebP or GIF of under 256 KiB, or `null` for none. */
  image?: Uint8Array | null | undefined;
  /** An app's own data, which every member gets. */
  state?: State | undefined;
  /** Whether joiners get the recent messages. */
  sharesHistory?: boolean | undefined;
}

/** Groups and direct conversations. A `group` is a whole id, which `find` gives for a title. */
export class Groups extends Calls {
  /** Lists every group that the device is or was in. */
  list(options: CallOptions = {}): Promise<api.Group[]> {
    return this.channel.call({ name: "listGroups", signal: options.signal }, async (stub) => {
      const groups = [];
      for await (const { group } of stub.listGroups({})) groups.push(present(group));
      return groups;
    });
  }

  /** Finds a group by its title or a prefix of its id, or a direct conversation by "@name". */
  async find(query: string, options: CallOptions = {}): Promise<api.Group> {
    const found = await this.api.resolveGroup({ query }, options);
    return present(found.group);
  }

  /** Gives a group with its members, all as of one moment. */
  get(group: string, options: CallOptions = {}): Promise<api.Group & { members: api.Member[] }> {
    return this.channel.call({ name: "getGroup", signal: options.signal }, async (stub) => {
      const pages = [];
      for await (const page of stub.getGroup({ group })) pages.push(page);
      return { ...present(pages[0]?.group), members: pages.flatMap((page) => page.members) };
    });
  }

  /** Founds a group with this account as its admin. */
  async create(
    title: string,
    names: string[] = [],
    options: CreateOptions = {},
  ): Promise<api.CreateGroupResponse> {
    const { idempotencyKey } = options;
    return this.api.createGroup({ title, names: listed(names), idempotencyKey }, options);
  }

  /** Gives the direct conversation with an account, and starts it if there is none. */
  direct(name: string, options: CallOptions = {}): Promise<api.OpenDirectResponse> {
    return this.api.openDirect({ name }, options);
  }

  /** Changes a group's settings, image or state. */
  async update(group: string, update: GroupUpdate, options: CallOptions = {}): Promise<Outcome> {
    const { title, description, disappearAfter: seconds, state, sharesHistory } = update;
    const disappearAfter = seconds === undefined ? undefined : BigInt(seconds);
    const image = imageField(update.image);
    const request = { group, title, description, disappearAfter, image, state, sharesHistory };
    return this.api.updateGroup(request, options);
  }

  /** Adds accounts with all their devices. */
  async add(
    group: string,
    names: string[],
    options: CallOptions = {},
  ): Promise<api.AddMembersResponse> {
    return this.api.addMembers({ group, names: listed(names) }, options);
  }

  /** Removes members, given by name or account id. */
  async remove(group: string, members: string[], options: CallOptions = {}): Promise<Outcome> {
    return this.api.removeMembers({ group, members: listed(members) }, options);
  }

  /** Makes members admins, or admins ordinary members. */
  async setAdmin(
    group: string,
    members: string[],
    admin: boolean,
    options: CallOptions = {},
  ): Promise<Outcome> {
    return this.api.setAdmin({ group, members: listed(members), admin }, options);
  }

  /** Says whether members who are not admins may add. */
  setPolicy(
    group: string,
    { anyoneMayAdd }: { anyoneMayAdd: boolean },
    options: CallOptions = {},
  ): Promise<Outcome> {
    return this.api.setPolicy({ group, anyoneMayAdd }, options);
  }

  /** Gives a page of conversations with their last messages: the pinned, and then the latest. */
  conversations(options: ConversationsOptions = {}): Promise<api.ListConversationsResponse> {
    const { archived, after, limit } = options;
    return this.api.listConversations({ archived, after, limit }, options);
  }

  /** Mutes, archives, pins or marks a conversation, on all this account's devices. */
  async setPreferences(
    group: string,
    preferences: Preferences,
    options: CallOptions = {},
  ): Promise<void> {
    const { mutedUntil, archived, pinned, markedUnread } = preferences;
    await this.api.setPreferences({ group, mutedUntil, archived, pinned, markedUnread }, options);
  }

  /** Names the member, or nobody, that takes over if no admin can act. Trust it like an admin. */
  nameHeir(group: string, member: string | undefined, options: CallOptions = {}): Promise<Outcome> {
    return this.api.nameHeir({ group, member }, options);
  }

  /** Founds a new group with the settings and members of one that has no admin left. */
  refound(group: string, options: CallOptions = {}): Promise<api.RefoundGroupResponse> {
    return this.api.refoundGroup({ group }, options);
  }

  /** Accepts an invitation. Sending does so too. */
  async accept(group: string, options: CallOptions = {}): Promise<void> {
    await this.api.acceptGroup({ group }, options);
  }

  /** Turns an invitation down: the account leaves, and the group is no longer listed. */
  async decline(group: string, options: CallOptions = {}): Promise<void> {
    await this.api.declineGroup({ group }, options);
  }

  /** Leaves a group. Its history stays. */
  leave(group: string, options: CallOptions = {}): Promise<Outcome> {
    return this.api.leaveGroup({ group }, options);
  }

  /** Replaces this device's keys in a group now. */
  rotateKeys(group: string, options: CallOptions = {}): Promise<Outcome> {
    return this.api.rotateKeys({ group }, options);
  }

  /** Derives 32 bytes for the purpose `label`, which all members share until `changed` next comes. */
  exportSecret(
    group: string,
    label: string,
    options: CallOptions = {},
  ): Promise<api.ExportSecretResponse> {
    return this.api.exportSecret({ group, label }, options);
  }
}

/** From untyped code, one name in place of a list would be taken letter by letter. */
function listed(names: string[]): string[] {
  if (Array.isArray(names)) return names;
  throw new RefusedError(api.Reason.INVALID, "the names must be given as an array");
}
