/** What the user has to decide before talking: an invitation, a key, or somebody who is not there. */

import type { JSX } from "preact";
import { Distrust, type Group, GroupStatus, Reason } from "sheaf-api";

import { distrust, isolate } from "../words.js";
import type { OpenProps, Page } from "./page.js";
import { once } from "./parts.js";

export function Standing({ page, thread, group }: OpenProps): JSX.Element {
  const { direct, status, memberCount, queuedRequests } = group;
  const untrusted = thread.members.find((it) => it.distrust !== Distrust.UNSPECIFIED);
  const alone = memberCount === 1n && queuedRequests === 0n;
  return (
    <>
      {untrusted && (
        <div class="banner warn">
          <span>
            Nothing can be sent until you verify {isolate(untrusted.name)}:{" "}
            {distrust(untrusted.distrust)}.
          </span>
          <button
            class="button primary"
            onClick={() =>
              page.ask({ kind: "verify", name: untrusted.name, invite: direct === untrusted.name })
            }
          >
            Verify
          </button>
        </div>
      )}
      {status === GroupStatus.REQUEST && <Invitation page={page} group={group} />}
      {direct !== undefined && alone && <Absence page={page} name={direct} />}
    </>
  );
}

function Invitation({ page, group }: { page: Page; group: Group }): JSX.Element {
  const { session, ask } = page;
  const { invitedBy, direct } = group;
  const request = { group: group.id };
  return (
    <div class="banner">
      <span>
        {isolate(invitedBy ?? "Somebody")} invited you to{" "}
        {direct === undefined ? "this group" : "a direct chat"}.
      </span>
      {invitedBy !== undefined && (
        <button class="button" onClick={() => ask({ kind: "block", name: invitedBy })}>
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

/** The other side of a direct conversation has declined or left, or could not be added. */
function Absence({ page, name }: { page: Page; name: string }): JSX.Element {
  const { session, desk, ask } = page;
  const invite = async (): Promise<void> => {
    const from = session.thread;
    try {
      const direct = await session.api.openDirect({ name });
      session.report(direct);
      desk.outbox.retry(direct.group);
      if (session.thread === from) session.open(direct.group);
    } catch (error) {
      const untrusted = session.host.refusal(error) === Reason.UNTRUSTED;
      if (untrusted && session.thread === from) ask({ kind: "verify", name, invite: true });
      else session.complain(error);
    }
  };
  return (
    <div class="banner">
      <span>{isolate(name)} is not in this conversation.</span>
      <button class="button primary" onClick={once(() => void invite())}>
        Invite again
      </button>
    </div>
  );
}
