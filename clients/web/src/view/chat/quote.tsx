/** The start of a message that another one is about. */

import type { JSX } from "preact";
import type { Message } from "sheaf-api";

import { gist, senderOf } from "../../words/names.js";

export function Quote({ message }: { message: Message | undefined }): JSX.Element {
  if (!message) return <blockquote>An earlier message</blockquote>;
  return (
    <blockquote>
      <bdi class="sender">{senderOf(message)}</bdi>
      {gist(message)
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
