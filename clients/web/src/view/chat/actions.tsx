/** What the user can do with a message. */

import { type Message, MessageState } from "sheaf-api";

import { closed, handle } from "../../words/names.js";
import { ask } from "../ask.js";
import type { OpenProps, Page } from "../page.js";
import { Choice, Field } from "../parts/form.js";
import type { Actions } from "../parts/menu.js";
import { Forward } from "./forward.js";

export function messageActions(open: OpenProps, message: Message): Actions {
  const { page, group } = open;
  const { own, deleted, text } = message;
  const writable = !deleted && closed(group) === undefined;
  const forward = (): void => page.show(() => <Forward page={page} message={message} />);
  const copy = (): void =>
    void page.session.act(navigator.clipboard.writeText(text).then(() => ({})));
  return [
    writable && { icon: "reply", label: "Reply", run: () => reply(open, message) },
    writable &&
      isEditable(message) && { icon: "pencil", label: "Edit", run: () => edit(open, message) },
    !deleted && { icon: "forward", label: "Forward", run: forward },
    text !== "" && isSecureContext && { icon: "copy", label: "Copy the text", run: copy },
    !own && !deleted && { icon: "flag", label: "Report", run: () => report(page, message) },
    { icon: "trash", label: "Delete", danger: true, run: () => remove(open, message) },
  ];
}

export function reply({ page, thread }: OpenProps, { id }: Message): void {
  thread.editing = undefined;
  page.desk.drafts.change(thread.id, { replyTo: id });
  page.session.onChange();
}

export function isEditable({ own, deleted, state }: Message): boolean {
  return own && !deleted && state !== MessageState.FAILED;
}

export function edit({ page, thread }: OpenProps, { id, text }: Message): void {
  thread.editing = { id, text };
  page.session.onChange();
}

function remove({ page, thread, group }: OpenProps, message: Message): void {
  const { api, profile } = page.session;
  const admin = group.direct === undefined && thread.member(profile?.name)?.admin;
  const forAll = !message.deleted && closed(group) === undefined && (message.own || admin);
  const forMe = message.state !== MessageState.QUEUED;
  const options: [string, string][] = [];
  if (forAll) options.push(["all", "Everybody"]);
  if (forMe) options.push(["me", "Only me"]);
  ask(page, {
    title: "Delete the message?",
    action: "Delete",
    danger: true,
    body:
      options.length > 1 ? (
        <Choice
          label="Delete it for"
          name="for"
          options={options}
          initial={message.own ? "all" : "me"}
        />
      ) : (
        <p>
          {forMe ? "It goes from all your devices. The others keep it." : "It goes for everybody."}
        </p>
      ),
    call: (field) =>
      field("for") === "all" || !forMe
        ? api.deleteMessage({ group: group.id, message: message.id })
        : api.deleteForMe({ group: group.id, messages: [message.id] }),
  });
}

function report(page: Page, { group, id, sender }: Message): void {
  ask(page, {
    title: "Report the message?",
    action: "Report",
    danger: true,
    body: (
      <>
        <p>
          The relay's operator can then read this one message, with proof that {handle(sender)} sent
          it.
        </p>
        <Field label="Reason" name="reason" optional />
      </>
    ),
    call: async (field) => {
      await page.session.api.reportMessage({ group, message: id, reason: field("reason") });
      return { note: "The operator has your report." };
    },
  });
}
