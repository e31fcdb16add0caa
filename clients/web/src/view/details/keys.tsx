/** A conversation's keys, and what the latest changes of them cost. */

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Event_Changed } from "sheaf-api";

import type { Api } from "../../state/api.js";
import { closed } from "../../words/names.js";
import type { OpenProps } from "../page.js";
import { useLoaded } from "../parts/hooks.js";
import { Icon } from "../parts/icon.js";
import { Commit } from "./commit.js";

/** How many of the device's last events are looked through for a commit. */
const LOOK_BACK = 500n;

export function Keys({ page: { session }, thread, group }: OpenProps): JSX.Element {
  const [rotating, setRotating] = useState(false);
  const { value: latest } = useLoaded(() => latestCommit(session.api, group.id), [group.epoch]);
  const rotate = async (): Promise<void> => {
    setRotating(true);
    await session.act(session.api.rotateKeys({ group: group.id }));
    setRotating(false);
  };
  return (
    <section>
      <h3>Keys · epoch {String(group.epoch)}</h3>
      {group.authenticator === undefined ? (
        <p class="small">This device does not have the group's current keys.</p>
      ) : (
        <>
          <code class="authenticator">{group.authenticator.match(/.{1,8}/g)?.join(" ")}</code>
          <p class="small">Members who see this code agree on the roster and every commit.</p>
        </>
      )}
      {latest && <Commit change={latest} who={thread.who} />}
      {closed(group) === undefined && (
        <>
          <button class="button" disabled={rotating} onClick={() => void rotate()}>
            <Icon name="rotate" /> Rotate my keys
          </button>
          <p class="small">
            You upload one commit for everybody. The relay gives each member only their share.
          </p>
        </>
      )}
    </section>
  );
}

/** The timeline has no row for a routine change of keys. */
async function latestCommit(api: Api, group: string): Promise<Event_Changed | undefined> {
  const { cursor } = await api.getStatus({});
  let latest;
  for await (const { event } of api.readEvents({
    group,
    after: cursor > LOOK_BACK ? cursor - LOOK_BACK : 0n,
  })) {
    if (event?.kind.case === "changed") latest = event.kind.value;
  }
  return latest;
}
