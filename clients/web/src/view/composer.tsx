/** Where a message is written. */

import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Message } from "sheaf-api";

import type { Session } from "../state/session.js";
import { count } from "../words.js";
import { Quote } from "./message.js";
import { Icon, IconButton } from "./parts.js";

interface Props {
  session: Session;
  group: string;
  replyTo: Message | undefined;
  setReplyTo: (message: Message | undefined) => void;
}

export function Composer({ session, group, replyTo, setReplyTo }: Props): JSX.Element {
  const outbox = session.outbox(group);
  const { draft, problem, waiting } = outbox;
  const field = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    if (replyTo) field.current?.focus();
  }, [replyTo]);

  const send = (): void => {
    if (outbox.draft.trim() === "") return;
    outbox.sendDraft(replyTo?.id);
    setReplyTo(undefined);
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
      {problem !== undefined && (
        <div class="unsent warn" role="alert">
          <div>
            <blockquote dir="auto">{waiting[0]?.text.slice(0, 200)}</blockquote>
            {problem} {waiting.length > 1 && `(${count(waiting.length, "message")} waiting)`}
          </div>
          <button class="button" onClick={() => outbox.takeBack()}>
            Edit
          </button>
          <button class="button primary" onClick={() => outbox.retry()}>
            Try again
          </button>
        </div>
      )}
      {replyTo && (
        <div class="replying">
          <Quote message={replyTo} />
          <IconButton icon="close" label="Cancel reply" onClick={() => setReplyTo(undefined)} />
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
          outbox.draft = value;
          session.onChange();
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
