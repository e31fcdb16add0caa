/** The questions that the page asks before a request. */

import type { JSX } from "preact";
import { Reason } from "sheaf-api";

import type { Outcome } from "../state/api.js";
import { isolate, names } from "../words.js";
import { Account } from "./linking.js";
import type { Page, Prompt, Request } from "./page.js";
import { Dialog, Field, Form, useShown } from "./parts.js";
import { Safety } from "./safety.js";

interface Question {
  title: string;
  action: string;
  danger?: boolean;
  body: JSX.Element;
  call: (field: (name: string) => string) => Promise<Outcome & { group?: string }>;
}

export function Dialogs({ page, prompt }: { page: Page; prompt: Prompt }): JSX.Element {
  const { ask } = page;
  if (prompt.kind === "verify")
    return <Safety page={page} name={prompt.name} invite={prompt.invite} />;
  if (prompt.kind === "account")
    return <Account device={prompt.device} onClose={() => ask(undefined)} />;
  return <Asking page={page} request={prompt} />;
}

function Asking({ page, request }: { page: Page; request: Request }): JSX.Element {
  const { session, ask } = page;
  const { title, action, danger = false, body, call } = question(page, request);
  const shown = useShown();
  const submit = async (field: (name: string) => string): Promise<void> => {
    try {
      const outcome = await call(field);
      session.report(outcome);
      // Whoever has closed the dialog may be writing somewhere else by now.
      if (!shown.current) return;
      ask(undefined);
      if (outcome.group === undefined) session.show("chat");
      else session.open(outcome.group);
    } catch (error) {
      const untrusted = session.host.refusal(error) === Reason.UNTRUSTED;
      if (!shown.current) session.complain(error);
      else if (untrusted && request.kind === "direct")
        ask({ kind: "verify", name: field("name"), invite: true });
      else throw error;
    }
  };
  return (
    <Dialog title={title} onClose={() => ask(undefined)}>
      <Form action={action} danger={danger} onSubmit={submit}>
        {body}
      </Form>
    </Dialog>
  );
}

function split(list: string): string[] {
  return list.split(",").flatMap((it) => it.trim() || []);
}

function question({ session, desk }: Page, request: Request): Question {
  const { api, peers, thread } = session;
  switch (request.kind) {
    case "create":
      return {
        title: "New group",
        action: "Create",
        body: (
          <>
            <Field label="Title" name="title" />
            <Field label="People" name="names" hint="Names, with commas between" optional />
          </>
        ),
        call: (field) => desk.foundings.create(field("title"), split(field("names"))),
      };
    case "direct":
      return {
        title: "New direct chat",
        action: "Open",
        body: <Field label="Name" name="name" />,
        call: (field) => api.openDirect({ name: field("name") }),
      };
    case "add": {
      const members = new Set(thread?.members.map((it) => it.name));
      const outside = peers.map((it) => it.name).filter((it) => !members.has(it));
      return {
        title: "Add people",
        action: "Add",
        body: (
          <>
            <p>They can read what is sent from now on, and nothing from before.</p>
            <Field label="People" name="names" hint="Names, with commas between" />
            {outside.length > 0 && <p class="small">Not in this group: {names(outside)}</p>}
          </>
        ),
        call: (field) => api.addMembers({ group: request.group, names: split(field("names")) }),
      };
    }
    case "rename":
      return {
        title: "Rename the group",
        action: "Save",
        body: <Field label="Title" name="title" initial={request.title} />,
        call: (field) => api.updateGroup({ group: request.group, title: field("title") }),
      };
    case "remove":
      return {
        title: `Remove ${isolate(request.member.name)}?`,
        action: "Remove",
        danger: true,
        body: <p>The group gets new keys. They keep what they have, and can read nothing new.</p>,
        call: () => api.removeMembers({ group: request.group, members: [request.member.account] }),
      };
    case "block":
      return {
        title: `Block ${isolate(request.name)}?`,
        action: "Block",
        danger: true,
        body: (
          <p>
            Their invitations are declined, now and later, and you leave your direct chat. You still
            see them in the groups that you share.
          </p>
        ),
        call: () => api.setBlocked({ name: request.name, blocked: true }),
      };
    case "leave":
      return {
        title: "Leave the group?",
        action: "Leave",
        danger: true,
        body: <p>You keep the history. To come back, you have to be added again.</p>,
        call: () => api.leaveGroup({ group: request.group }),
      };
    case "delete":
      return {
        title: "Delete the message?",
        action: "Delete",
        danger: true,
        body: <p>Every member's device is asked to delete it.</p>,
        call: () => api.deleteMessage({ group: request.group, message: request.message }),
      };
  }
}
