/** Those who came by a link, and wait for an admin's approval. */

import type { JSX } from "preact";

import { handle } from "../../words/names.js";
import type { OpenProps } from "../page.js";
import { once } from "../parts/hooks.js";
import { IconButton } from "../parts/icon.js";
import { Avatar } from "../parts/picture.js";

export function Requests({ page: { session }, thread, group }: OpenProps): JSX.Element {
  const answer = (name: string, approve: boolean): ((event: MouseEvent) => void) =>
    once(() => void session.act(session.api.answerJoinRequest({ group: group.id, name, approve })));
  return (
    <section>
      <h3>Asking to join</h3>
      <ul aria-label="Asking to join">
        {thread.requests.map(({ name, account }) => (
          <li key={account} class="person">
            <Avatar name={name} />
            <span class="lines">
              <bdi>{handle(name)}</bdi>
            </span>
            <IconButton icon="close" label={`Decline ${name}`} onClick={answer(account, false)} />
            <IconButton
              icon="check"
              label={`Approve ${name}`}
              class="primary"
              onClick={answer(account, true)}
            />
          </li>
        ))}
      </ul>
    </section>
  );
}
