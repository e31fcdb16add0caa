/** Where a message is written. */

import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import type { Draft } from "../state/drafts.js";
import type { Thread } from "../state/thread.js";
import { Quote } from "./message.js";
import type { Page } from "./page.js";
import { Icon, IconButton } from "./parts.js";

export function Composer({ page, thread }: { page: Page; thread: Thread }): JSX.Element {
  const {
    session,
    desk: { drafts, outbox },
  } = page;
  const group = thread.id;
  const { text: draft, replyTo } = drafts.get(group);
  const field = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    // On a touch screen, the keyboard would cover what the user has come to read.
    if (!matchMedia("(pointer: coarse)").matches) field.current?.focus();
  }, [session.openings]);
  const answered = useRef(replyTo);
  useLayoutEffect(() => {
    if (replyTo !== answered.current && replyTo !== undefined) field.current?.focus();
    answered.current = replyTo;
  }, [replyTo]);

  const change = (to: Partial<Draft>): void => {
    drafts.change(group, to);
    session.onChange();
  };
  const send = (): void => {
    if (drafts.get(group).text.trim() === "") return;
    thread.atEnd = true;
    outbox.add(drafts.take(group));
  };

  const { device } = session.host;
  const picker = useRef<HTMLInputElement>(null);
  const attach = (input: HTMLInputElement): void => {
    for (const file of input.files ?? []) {
      if (device) void session.act(device.attachments.send(group, file));
    }
    input.value = "";
  };

  return (
    <div class="composer">
      {replyTo !== undefined && (
        <div class="replying">
          <Quote message={thread.find(replyTo)} />
          <IconButton
            icon="close"
            label="Cancel reply"
            onClick={() => change({ replyTo: undefined })}
          />
        </div>
      )}
      <textarea
        ref={field}
        rows={1}
        dir="auto"
        aria-label="Message"
        placeholder={`Message as ${session.profile?.name ?? ""}`}
        value={draft}
        onInput={({ currentTarget: { value } }) => {
          change({ text: value });
          session.api.setTyping({ group, typing: value !== "" }).catch(() => undefined);
        }}
        onKeyDown={(event) => {
          if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
          event.preventDefault();
          send();
        }}
      />
      {device && (
        <>
          <input
            ref={picker}
            type="file"
            multiple
            hidden
            onChange={(it) => attach(it.currentTarget)}
          />
          <IconButton icon="clip" label="Attach a file" onClick={() => picker.current?.click()} />
        </>
      )}
      <button class="round primary" aria-label="Send" disabled={draft.trim() === ""} onClick={send}>
        <Icon name="send" />
      </button>
    </div>
  );
}
