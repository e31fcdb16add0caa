/** A group's invite links. */

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { InviteLink } from "sheaf-api";

import { count, moment } from "../../words/amounts.js";
import { handle } from "../../words/names.js";
import type { Page } from "../page.js";
import { Dialog } from "../parts/dialog.js";
import {
  Check,
  Choice,
  DAY,
  Duration,
  type Fields,
  Form,
  HOUR,
  Problem,
  WEEK,
} from "../parts/form.js";
import { once, useLoaded } from "../parts/hooks.js";
import { Icon } from "../parts/icon.js";
import { SharedLink } from "../parts/qr.js";

const USES: [string, string][] = [
  ["0", "Any number"],
  ...[1, 5, 10, 50, 100].map((it): [string, string] => [String(it), String(it)]),
];

export function InviteLinks({ page, group }: { page: Page; group: string }): JSX.Element {
  const { session } = page;
  const { api } = session;
  const { value, problem } = useLoaded(
    () => api.listInviteLinks({ group }),
    [session.thread?.group],
  );
  const [shown, show] = useState<InviteLink>();
  const create = async (field: Fields, data: FormData): Promise<void> => {
    const limits = { expiresAfter: BigInt(field("expires")), uses: Number(field("uses")) };
    const made = await api.createInviteLink({
      group,
      ...limits,
      needsApproval: data.has("approval"),
    });
    session.report(made);
    show(made.link);
  };
  const revoke = (link: string): void => void session.act(api.revokeInviteLink({ group, link }));
  return (
    <Dialog title="Invite links" onClose={page.close}>
      {shown?.url === undefined ? (
        <>
          <Problem text={problem} />
          <ul class="rows" aria-label="Links">
            {value?.links.map((link) => (
              <li key={link.id} class="person">
                <span class="lines">
                  <bdi>By {handle(link.by)}</bdi>
                  <small>{terms(link)}</small>
                </span>
                {link.url !== undefined && (
                  <button class="button" onClick={() => show(link)}>
                    Show
                  </button>
                )}
                <button class="button quiet" onClick={once(() => revoke(link.id))}>
                  Revoke
                </button>
              </li>
            ))}
          </ul>
          <Form action="Make a link" onSubmit={create}>
            <Duration
              label="It works for"
              name="expires"
              never="Until it is revoked"
              seconds={[HOUR, DAY, WEEK, 30 * DAY]}
              initial={BigInt(WEEK)}
            />
            <Choice label="People it lets in" name="uses" options={USES} />
            <Check label="An admin approves each of them" name="approval" />
          </Form>
        </>
      ) : (
        <>
          <p class="small">Whoever has this link can ask to join. {terms(shown)}</p>
          <SharedLink link={shown.url} />
          <button class="button" onClick={() => show(undefined)}>
            <Icon name="back" /> All links
          </button>
        </>
      )}
    </Dialog>
  );
}

function terms({ expires, usesLeft, needsApproval }: InviteLink): string {
  const all = [
    expires === undefined ? "No end" : `Until ${moment(expires)}`,
    usesLeft !== undefined && `${count(usesLeft, "use")} left`,
    needsApproval && "with approval",
  ];
  return all.filter(Boolean).join(" · ");
}
