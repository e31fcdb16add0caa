/** What the user has to decide before talking: an invitation, a key, or somebody who is not there. */

import type { JSX } from "preact";
import { Distrust, type Group, GroupStatus } from "sheaf-api";

import { distrust } from "../../words/events.js";
import { handle, names } from "../../words/names.js";
import { block } from "../details/members.js";
import { verify } from "../details/safety.js";
import { writeTo } from "../list/starting.js";
import type { OpenProps, Page } from "../page.js";
import { once } from "../parts/hooks.js";

export function Standing({ page, thread, group }: OpenProps): JSX.Element {
  const { direct, status, memberCount, queuedRequests } = group;
  const untrusted = thread.members.find((it) => it.distrust !== Distrust.UNSPECIFIED);
  const waiting = thread.requests.map((it) => `@${it.name}`);
  const alone = memberCount === 1n && queuedRequests === 0n;
  return (
    <>
      {untrusted && (
        <div class="banner warn">
          <span>
            Nothing can be sent until you verify {handle(untrusted.name)}:{" "}
            {distrust(untrusted.distrust)}.
          </span>
          <button
            class="button primary"
            onClick={() => verify(page, untrusted.name, direct === untrusted.name)}
          >
            Verify
          </button>
        </div>
      )}
      {status === GroupStatus.REQUEST && <Invitation page={page} group={group} />}
      {direct !== undefined && alone && (
        <div class="banner">
          <span>{handle(direct)} is not in this conversation.</span>
          <button class="button primary" onClick={once(() => void writeTo(page, direct))}>
            Invite again
          </button>
        </div>
      )}
      {waiting.length > 0 && thread.member(page.session.profile?.name)?.admin && (
        <div class="banner to-requests">
          <span>
            {names(waiting)} {waiting.length > 1 ? "ask" : "asks"} to join.
          </span>
          <button class="button" onClick={() => page.session.show("details")}>
            Answer
          </button>
        </div>
      )}
    </>
  );
}

function Invitation({ page, group }: { page: Page; group: Group }): JSX.Element {
  const { session } = page;
  const { invitedBy, direct } = group;
  const request = { group: group.id };
  return (
    <div class="banner">
      <span>
        {invitedBy === undefined ? "Somebody" : handle(invitedBy)} invited you to{" "}
        {direct === undefined ? "this group" : "a direct chat"}.
      </span>
      {invitedBy !== undefined && (
        <button class="button" onClick={() => block(page, invitedBy)}>
          Block
        </button>
      )}
      <button
        class="button"
        onClick={once(() => void session.act(session.api.declineGroup(request)))}
      >
        Decline
      </button>
      <button
        class="button primary"
        onClick={once(() => void session.act(session.api.acceptGroup(request)))}
      >
        Accept
      </button>
    </div>
  );
}
