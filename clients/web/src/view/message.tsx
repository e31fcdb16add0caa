/** One message. */

import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { type Message, MessageState } from "sheaf-api";

import type { Session } from "../state/session.js";
import { count, isolate, names, when } from "../words.js";
import type { Page } from "./page.js";
import { Avatar, Icon, IconButton } from "./parts.js";

interface Props {
  page: Page;
  message: Message;
  /** The message right above it. */
  previous: Message | undefined;
  /** The message that it answers, if that is loaded. */
  quoted: Message | undefined;
  /** Absent if nothing can be sent to the conversation any more. */
  onReply: ((message: Message) => void) | undefined;
}

export function Bubble({ page, message, previous, quoted, onReply }: Props): JSX.Element {
  const { session, ask } = page;
  const { own, attachment, custom, deleted } = message;
  const first = previous?.account !== message.account;
  const target = { group: message.group, message: message.id };
  return (
    <article class={`message ${own ? "own" : ""} ${first ? "first" : ""}`}>
      {!own && first && <Avatar name={message.sender} />}
      <div class="bubble">
        {!own && first && <bdi class="sender">{message.sender}</bdi>}
        {message.replyTo !== undefined && <Quote message={quoted} />}
        {attachment && (
          <button class="button" onClick={() => void save(session, message)}>
            <Icon name="file" /> {isolate(attachment.name)}, {count(attachment.size, "byte")}
          </button>
        )}
        <div class="body">
          {deleted && <p class="aside">This message was deleted.</p>}
          {custom && <p class="aside">Content of the type {isolate(custom.contentType)}</p>}
          {message.text !== "" && <p class="text">{message.text}</p>}
          <small title={message.readBy.length > 0 ? `Read by ${names(message.readBy)}` : undefined}>
            {remarks(message).join(" · ")}
          </small>
        </div>
        {message.reactions.length > 0 && (
          <div class="reactions">
            {message.reactions.map(({ emoji, own: remove, by, count: total }) => (
              <button
                key={emoji}
                class="reaction"
                aria-pressed={remove}
                title={names(by)}
                onClick={() => void session.act(session.api.react({ ...target, emoji, remove }))}
              >
                <bdi>{emoji}</bdi> {String(total)}
              </button>
            ))}
          </div>
        )}
      </div>
      {onReply && !deleted && (
        <Tools>
          <IconButton icon="reply" label="Reply" onClick={() => onReply(message)} />
          {own && (
            <IconButton
              icon="trash"
              label="Delete"
              onClick={() => ask({ kind: "delete", ...target })}
            />
          )}
        </Tools>
      )}
    </article>
  );
}

/** A mouse brings these up by hovering. On a touch screen they are behind a button. */
function Tools({ children }: { children: ComponentChildren }): JSX.Element {
  const [open, setOpen] = useState(false);
  return (
    <span class="tools" onClick={() => setOpen(!open)}>
      <button type="button" class="round more" aria-label="Actions" aria-expanded={open}>
        <Icon name="more" />
      </button>
      {children}
    </span>
  );
}

export function Quote({ message }: { message: Message | undefined }): JSX.Element {
  if (!message) return <blockquote>An earlier message</blockquote>;
  const text = message.deleted ? "deleted" : message.text || (message.attachment?.name ?? "");
  return (
    <blockquote>
      <bdi class="sender">{message.sender}</bdi>
      {text
        .slice(0, 200)
        .split("\n")
        .map((line) => (
          <>
            {" "}
            <bdi>{line}</bdi>
          </>
        ))}
    </blockquote>
  );
}

function remarks(message: Message): string[] {
  const states: Partial<Record<MessageState, string>> = {
    [MessageState.QUEUED]: "Waiting",
    [MessageState.FAILED]: `Not sent: ${message.failure ?? ""}`,
    [MessageState.READ]: "Read",
  };
  return [
    !message.trusted && !message.own && "Untrusted sender",
    message.edited && "Edited",
    message.resent && "Sent again",
    when(message.time),
    states[message.state],
  ].filter((it) => typeof it === "string");
}

/** The sender's media type is ignored, so that the browser never renders the file. */
async function save(session: Session, { group, id, attachment }: Message): Promise<void> {
  try {
    const parts = [];
    for await (const { kind } of session.api.readAttachment({ group, message: id })) {
      if (kind.case === "data") parts.push(new Blob([kind.value.slice()]));
    }
    const href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
    const download = attachment?.name ?? id;
    Object.assign(document.createElement("a"), { href, download }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    session.complain(error);
  }
}
