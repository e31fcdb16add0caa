/** A message that the daemon does not have yet. */

import type { JSX } from "preact";
import type { Message } from "sheaf-api";

import type { Unsent } from "../state/outbox.js";
import { Quote } from "./message.js";
import type { Page } from "./page.js";
import { once } from "./parts.js";

interface Props {
  page: Page;
  message: Unsent;
  /** The message that it answers, if that is loaded. */
  quoted: Message | undefined;
  /** Whether the conversation has a composer. */
  writable: boolean;
}

export function UnsentBubble({ page, message, quoted, writable }: Props): JSX.Element {
  const { drafts, outbox } = page.desk;
  const { text, replyTo, refusal, group } = message;
  const edit = (): void => {
    drafts.putBack(message);
    outbox.discard(message);
    page.session.open(group);
  };
  return (
    <div>
      <article class="message own unsent">
        <div class="bubble">
          {replyTo !== undefined && <Quote message={quoted} />}
          <div class="body">
            <p class="text">{text}</p>
            <small>{refusal === undefined ? "Waiting" : "Not sent"}</small>
          </div>
        </div>
      </article>
      {refusal !== undefined && (
        <div class="refused warn" role="alert">
          <span>{refusal}</span>
          <button class="button" onClick={once(() => outbox.discard(message))}>
            Discard
          </button>
          {writable && (
            <>
              <button class="button" onClick={once(edit)}>
                Edit
              </button>
              <button class="button primary" onClick={() => outbox.retry(group)}>
                Try again
              </button>
            </>
          )}
        </div>
      )}
    </div>
  );
}
