/** Choosing where a copy of a message goes. */

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { type Group, GroupStatus, type Message } from "sheaf-api";

import { newKey } from "../../state/api.js";
import { allGroups } from "../../state/list.js";
import { closed, handle, nature, title } from "../../words/names.js";
import { fold } from "../../words/text.js";
import { Asking } from "../ask.js";
import type { Page } from "../page.js";
import { Problem } from "../parts/form.js";
import { useLoaded } from "../parts/hooks.js";
import { GroupAvatar, Title } from "../parts/picture.js";

const SHOWN = 50;

export function Forward({ page, message }: { page: Page; message: Message }): JSX.Element {
  const { api } = page.session;
  const { value: groups = [], problem } = useLoaded(() => allGroups(api), []);
  const [filter, setFilter] = useState("");
  // With it, asking again after no answer sends one copy.
  const [idempotencyKey] = useState(newKey);
  const fits = (it: Group): boolean =>
    closed(it) === undefined &&
    it.status !== GroupStatus.REQUEST &&
    fold(title(it)).includes(fold(filter.trim()));
  const body = (
    <>
      <input
        aria-label="Filter"
        placeholder="Find a conversation"
        value={filter}
        onInput={(it) => setFilter(it.currentTarget.value)}
      />
      <Problem text={problem} />
      <div class="choices" role="radiogroup" aria-label="To">
        {groups
          .filter(fits)
          .slice(0, SHOWN)
          .map((group) => (
            <label key={group.id} class="person">
              <GroupAvatar group={group} />
              <span class="lines">
                <span class="line">
                  <Title group={group} />
                </span>
                <small>{group.direct === undefined ? nature(group) : handle(group.direct)}</small>
              </span>
              <input type="radio" name="group" value={group.id} required />
            </label>
          ))}
      </div>
    </>
  );
  return (
    <Asking
      page={page}
      question={{
        title: "Forward to",
        action: "Forward",
        body,
        call: async (field) => {
          const to = groups.find((it) => it.id === field("group"));
          if (!to) throw new Error("choose a conversation");
          const request = {
            group: to.id,
            fromGroup: message.group,
            message: message.id,
            idempotencyKey,
          };
          const { queued } = await api.forwardMessage(request);
          return { queued, group: to.id };
        },
      }}
    />
  );
}
