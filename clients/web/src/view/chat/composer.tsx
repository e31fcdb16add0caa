/** Where a message is written or edited. */

import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import { mentioned } from "../../state/mentions.js";
import { nameOf } from "../../words/names.js";
import type { OpenProps } from "../page.js";
import { useChange } from "../parts/hooks.js";
import { Icon, IconButton } from "../parts/icon.js";
import { edit, isEditable } from "./actions.js";
import { useCompletion } from "./completion.js";
import { Quote } from "./quote.js";
import { Tray, attach } from "./tray.js";

export function Composer(props: OpenProps): JSX.Element {
  const { page, thread } = props;
  const {
    session,
    desk: { drafts },
  } = page;
  const { id: group, editing } = thread;
  const { text: draft, replyTo } = drafts.get(group);
  const text = editing?.text ?? draft;
  const about = editing?.id ?? replyTo;
  const files = drafts.files(group).length;

  const field = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    // On a touch screen, the keyboard would cover what the user has come to read.
    if (!matchMedia("(pointer: coarse)").matches) field.current?.focus();
  }, [session.openings]);
  useChange(about, () => about !== undefined && field.current?.focus());
  useChange(files, () => files > 0 && field.current?.focus());

  const setText = (to: string): void => {
    if (thread.editing) thread.editing.text = to;
    else drafts.change(group, { text: to });
    session.onChange();
  };
  const cancel = (): void => {
    if (editing) thread.editing = undefined;
    else drafts.change(group, { replyTo: undefined });
    session.onChange();
  };
  // An edit cannot change whom a message mentions.
  const others = editing ? [] : thread.members.filter((it) => it.name !== session.profile?.name);
  const completion = useCompletion(field, others, setText);
  const submit = (): void => {
    completion.dismiss();
    if (thread.editing) void saveEdit(props, thread.editing);
    else send(props);
  };

  /** Says whether the key has done something. */
  const takeKey = ({ key, shiftKey, altKey, isComposing }: KeyboardEvent): boolean => {
    if (isComposing || shiftKey || altKey) return false;
    if (completion.takeKey(key)) return true;
    const last =
      key === "ArrowUp" && text === "" && !editing && thread.timeline.messages.findLast(isEditable);
    if (last) edit(props, last);
    else if (key === "Enter") submit();
    else if (key === "Escape") cancel();
    else return false;
    return true;
  };

  return (
    <div class="composer">
      {completion.list}
      {about !== undefined && (
        <div class="replying">
          <Icon name={editing ? "pencil" : "reply"} />
          <Quote message={thread.find(about)} />
          <IconButton
            icon="close"
            label={editing ? "Cancel edit" : "Cancel reply"}
            onClick={cancel}
          />
        </div>
      )}
      {!editing && <Tray page={page} group={group} />}
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget: input }) => {
          void attach(page, group, input.files);
          input.value = "";
        }}
      />
      <IconButton icon="clip" label="Attach a file" onClick={() => picker.current?.click()} />
      <textarea
        ref={field}
        rows={1}
        dir="auto"
        aria-label="Message"
        aria-activedescendant={completion.active}
        placeholder={
          session.peers.length > 0 && session.profile
            ? `Message as ${nameOf(session.profile)}`
            : "Message"
        }
        value={text}
        onInput={({ currentTarget: { value } }) => {
          setText(value);
          completion.update();
          session.api.setTyping({ group, typing: value !== "" }).catch(() => undefined);
        }}
        onBlur={completion.dismiss}
        onKeyDown={(event) => takeKey(event) && event.preventDefault()}
        onPaste={(event) => {
          // Text that is copied from an office program comes with a picture of itself.
          const { files, types } = event.clipboardData ?? new DataTransfer();
          if (files.length === 0 || (types.includes("text/plain") && types.includes("text/html")))
            return;
          event.preventDefault();
          void attach(page, group, files);
        }}
      />
      <button
        class="round primary"
        aria-label={editing ? "Save" : "Send"}
        disabled={!editing && text.trim() === "" && files === 0}
        onClick={submit}
      >
        <Icon name={editing ? "check" : "send"} />
      </button>
    </div>
  );
}

/** Each file is a message, and the text goes with the first. */
function send({ page: { session, desk }, thread }: OpenProps): void {
  const { drafts, outbox } = desk;
  const group = thread.id;
  const [first, ...others] = drafts.files(group);
  if (!first && drafts.get(group).text.trim() === "") return;
  const draft = drafts.take(group);
  drafts.setFiles(group, []);
  thread.timeline.unreadFrom = undefined;
  thread.timeline.jumpToEnd();
  outbox.add({ ...draft, mentions: mentioned(draft.text, thread.members) }, first);
  for (const file of others) outbox.add({ group, text: "" }, file);
  if (thread.timeline.hasLater) session.refresh();
}

/** If the daemon does not take it, the text comes back. */
async function saveEdit(
  { page: { session }, thread }: OpenProps,
  editing: { id: string; text: string },
): Promise<void> {
  const { id: message, text } = editing;
  thread.editing = undefined;
  session.onChange();
  if (text === thread.find(message)?.text) return;
  if (await session.act(session.api.editMessage({ group: thread.id, message, text }))) return;
  thread.editing ??= editing;
  session.onChange();
}
