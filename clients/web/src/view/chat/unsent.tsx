/** A message that the daemon does not have yet. */

import type { JSX } from "preact";

import type { Unsent } from "../../state/outbox.js";
import { closed } from "../../words/names.js";
import type { OpenProps } from "../page.js";
import { once } from "../parts/hooks.js";
import { FileLabel } from "./attachment.js";
import { Quote } from "./quote.js";

export function UnsentBubble(props: OpenProps & { message: Unsent }): JSX.Element {
  const { page, thread, message } = props;
  const { drafts, outbox } = page.desk;
  const { text, replyTo, refusal, group, attachment } = message;
  const writable = closed(props.group) === undefined;
  const edit = (): void => {
    const file = outbox.file(message);
    if (file) drafts.setFiles(group, [file, ...drafts.files(group)]);
    drafts.putBack(message);
    outbox.discard(message);
    page.session.open(group);
  };
  return (
    <div>
      <article class="message own unsent">
        <div class="bubble">
          {replyTo !== undefined && <Quote message={thread.find(replyTo)} />}
          {attachment && (
            <div class="attachment">
              <div class="file">
                <FileLabel {...attachment} />
              </div>
              {refusal === undefined && <progress value={0} aria-label="Transfer" />}
            </div>
          )}
          <div class="body">
            {text !== "" && <p class="text">{text}</p>}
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
