/** The ways into a new conversation. */

import { Reason } from "sheaf-api";

import { ask } from "../ask.js";
import { verify } from "../details/safety.js";
import type { Page } from "../page.js";
import { Field } from "../parts/form.js";
import { LinkField } from "../parts/qr.js";

/** The names in a list as people type it. */
export function namesIn(list: string): string[] {
  return list.split(",").flatMap((it) => it.trim().replace(/^@/, "") || []);
}

export function newGroup(page: Page): void {
  ask(page, {
    title: "New group",
    action: "Create",
    body: (
      <>
        <Field label="Title" name="title" />
        <Field label="People" name="names" hint="Names, with commas between" optional />
      </>
    ),
    call: (field) => page.desk.foundings.create(field("title"), namesIn(field("names"))),
  });
}

export function newDirect(page: Page): void {
  const { api, host } = page.session;
  const bare = (name: string): string => name.replace(/^@/, "");
  ask(page, {
    title: "New direct chat",
    action: "Open",
    body: <Field label="Name" name="name" hint="@name" />,
    call: (field) => api.openDirect({ name: bare(field("name")) }),
    recover: (error, field) => {
      const untrusted = host.refusal(error) === Reason.UNTRUSTED;
      if (untrusted) verify(page, bare(field("name")), true);
      return untrusted;
    },
  });
}

/** Opens the direct conversation with somebody, and invites them if they are not in it. */
export async function writeTo(page: Page, name: string): Promise<void> {
  const { session, desk } = page;
  const from = session.thread;
  try {
    const direct = await session.api.openDirect({ name });
    session.report(direct);
    desk.outbox.retry(direct.group);
    if (session.thread === from) session.open(direct.group);
  } catch (error) {
    const untrusted = session.host.refusal(error) === Reason.UNTRUSTED;
    if (untrusted && session.thread === from) verify(page, name, true);
    else session.complain(error);
  }
}

export function joinByLink(page: Page): void {
  const { session } = page;
  ask(page, {
    title: "Join a group",
    action: "Join",
    body: <LinkField hint="The invite link that you were given" />,
    call: async (field) => {
      const { group, joined, needsApproval } = await session.api.joinGroup({ url: field("link") });
      if (joined) return { group };
      const condition = needsApproval ? "an admin has approved" : "one of its members is online";
      return { note: `The group appears once ${condition}.`, awaited: group };
    },
  });
}
