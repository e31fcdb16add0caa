import type * as api from "./api.js";
import { Calls, present } from "./calls.js";
import type { Outcome } from "./groups.js";
import type { CallOptions } from "./options.js";

/** How a link is limited. By default it lets anybody in the realm in, until it is revoked. */
export interface InviteLinkOptions extends CallOptions {
  /** Seconds for which it works. */
  expiresAfter?: number | bigint | undefined;
  /** How many accounts it lets in. */
  uses?: number | undefined;
  /** Whether an admin has to approve each of them. */
  needsApproval?: boolean | undefined;
}

/** Links by which accounts join a group. Only admins make, revoke and approve. */
export class InviteLinks extends Calls {
  /** Makes a link. Its `url` works once the request is no longer queued. */
  async create(
    group: string,
    options: InviteLinkOptions = {},
  ): Promise<api.InviteLink & Outcome & { url: string }> {
    const { expiresAfter = 0, uses, needsApproval } = options;
    const request = { group, expiresAfter: BigInt(expiresAfter), uses, needsApproval };
    const { link, queued } = await this.api.createInviteLink(request, options);
    return { ...present(link), url: present(link?.url), queued };
  }

  /** Lists the group's links that are not revoked, used up or expired. */
  async list(group: string, options: CallOptions = {}): Promise<api.InviteLink[]> {
    return (await this.api.listInviteLinks({ group }, options)).links;
  }

  /** Ends the link with this id or URL, and the requests that came by it. */
  revoke(group: string, link: string, options: CallOptions = {}): Promise<Outcome> {
    return this.api.revokeInviteLink({ group, link }, options);
  }

  /** Asks to join by a link. A `joined` event follows once this account has been let in. */
  join(url: string, options: CallOptions = {}): Promise<api.JoinGroupResponse> {
    return this.api.joinGroup({ url }, options);
  }

  /** Lists who waits for an admin's approval. */
  async requests(group: string, options: CallOptions = {}): Promise<api.JoinRequest[]> {
    return (await this.api.listJoinRequests({ group }, options)).requests;
  }

  /** Lets such an account in, or turns it down. */
  answer(
    group: string,
    name: string,
    approve: boolean,
    options: CallOptions = {},
  ): Promise<Outcome> {
    return this.api.answerJoinRequest({ group, name, approve }, options);
  }
}
