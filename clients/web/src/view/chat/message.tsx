/** One message. */

import type { JSX } from "preact";
import { type Message, MessageState } from "sheaf-api";

import { mentionsOf } from "../../state/mentions.js";
import { clock, moment } from "../../words/amounts.js";
import { closed, gist, handle, names, senderOf } from "../../words/names.js";
import { isolate } from "../../words/text.js";
import type { OpenProps } from "../page.js";
import { Icon, IconButton } from "../parts/icon.js";
import { Menu, openMenu } from "../parts/menu.js";
import { Avatar } from "../parts/picture.js";
import { messageActions, reply } from "./actions.js";
import { Attachment } from "./attachment.js";
import { Quote } from "./quote.js";
import { QuickReactions, Reactions } from "./reactions.js";

interface Props extends OpenProps {
  message: Message;
  /** The message right above it. */
  previous: Message | undefined;
  /** For the message and all its buttons. */
  tabIndex: number;
  onFocus: (id: string) => void;
}

export function Bubble({ message, previous, tabIndex, onFocus, ...open }: Props): JSX.Element {
  const { page, thread, group } = open;
  const { id, own, replyTo, custom, deleted } = message;
  const first = previous?.account !== message.account;
  const answerable = !deleted && closed(group) === undefined;
  const quoted = thread.find(replyTo);
  const classes = [
    "message",
    own && "own",
    first && "first",
    id === thread.timeline.marked && "marked",
  ];
  const readers =
    message.readBy.length > 0 ? `\nRead by ${names(message.readBy.map(thread.who))}` : "";
  return (
    <article
      class={classes.filter(Boolean).join(" ")}
      data-id={id}
      tabIndex={tabIndex}
      onFocusIn={() => onFocus(id)}
      onKeyDown={(it) => it.key === "Enter" && it.target === it.currentTarget && openMenu(it)}
    >
      {!own && first && <Avatar name={senderOf(message)} image={message.avatar} />}
      <div class="bubble">
        {!own && first && message.sender !== group.direct && (
          <bdi class="sender" title={handle(message.sender)}>
            {senderOf(message)}
          </bdi>
        )}
        {message.forwarded && (
          <small class="aside">
            <Icon name="forward" /> Forwarded
          </small>
        )}
        {replyTo !== undefined && (
          <button
            class="quoted"
            aria-label={quoted && `Answers ${senderOf(quoted)}: ${gist(quoted)}`}
            tabIndex={tabIndex}
            disabled={!quoted}
            onClick={() => page.session.open(group.id, replyTo)}
          >
            <Quote message={quoted} />
          </button>
        )}
        {message.attachment && (
          <Attachment {...open} message={message} file={message.attachment} tabIndex={tabIndex} />
        )}
        <div class="body">
          {deleted && <p class="aside">This message was deleted.</p>}
          {custom && <p class="aside">Content of the type {isolate(custom.contentType)}</p>}
          {message.text !== "" && <Text message={message} me={page.session.profile?.name} />}
          <small title={moment(message.time) + readers}>{remarks(message).join(" · ")}</small>
        </div>
        <Reactions {...open} message={message} tabIndex={tabIndex} />
      </div>
      <span class="tools">
        {answerable && (
          <IconButton
            icon="reply"
            label="Reply"
            class="quick"
            tabIndex={-1}
            onClick={() => reply(open, message)}
          />
        )}
        <Menu label="Actions" tabIndex={tabIndex} actions={() => messageActions(open, message)}>
          {answerable && <QuickReactions page={page} message={message} />}
        </Menu>
      </span>
    </article>
  );
}

function Text({ message, me }: { message: Message; me: string | undefined }): JSX.Element {
  const pattern = mentionsOf(message.mentions);
  const parts = pattern ? message.text.split(pattern) : [message.text];
  const isMe = (mention: string): boolean => mention.slice(1).toLowerCase() === me?.toLowerCase();
  return (
    <p class="text">
      {parts.map((it, at) =>
        at % 2 ? <span class={isMe(it) ? "mention me" : "mention"}>{it}</span> : it,
      )}
    </p>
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
    message.shared && "From before you joined",
    message.edited && "Edited",
    message.resent && "Sent again",
    clock(message.time),
    states[message.state],
  ].filter((it) => typeof it === "string");
}
