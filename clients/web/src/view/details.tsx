/** The right pane: a conversation's keys and members. */

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { Distrust, type Member } from "sheaf-api";

import { closed, count, title } from "../words.js";
import type { OpenProps } from "./page.js";
import { Avatar, Icon, IconButton } from "./parts.js";

export function Details({ page, thread, group }: OpenProps): JSX.Element {
  const { session, ask } = page;
  const [rotating, setRotating] = useState(false);
  const isMe = (member: Member): boolean => member.account === session.profile?.account;
  const active = closed(group) === undefined;
  const activeGroup = active && group.direct === undefined;
  const admin = activeGroup && thread.members.some((it) => it.admin && isMe(it));

  const rotate = async (): Promise<void> => {
    setRotating(true);
    const taken = await session.act(session.api.rotateKeys({ group: group.id }));
    if (taken && session.thread === thread) session.show("chat");
    setRotating(false);
  };

  return (
    <aside class="details" aria-label="Details">
      <header class="bar">
        <h2>Details</h2>
        {admin && (
          <IconButton
            icon="pencil"
            label="Rename"
            onClick={() => ask({ kind: "rename", group: group.id, title: title(group) })}
          />
        )}
        <IconButton
          icon="close"
          label="Back to chat"
          class="to-chat"
          onClick={() => session.show("chat")}
        />
      </header>
      <div class="sections">
        {group.description !== "" && <p class="text">{group.description}</p>}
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
          {active && (
            <>
              <button class="button primary" disabled={rotating} onClick={() => void rotate()}>
                <Icon name="rotate" /> Rotate my keys
              </button>
              <p class="small">
                You upload one commit for everybody. The relay gives each member only their share.
              </p>
            </>
          )}
        </section>
        <section>
          <h3>{count(group.memberCount, "member")}</h3>
          {activeGroup &&
            (admin || group.anyoneMayAdd ? (
              <button class="button" onClick={() => ask({ kind: "add", group: group.id })}>
                <Icon name="plus" /> Add people
              </button>
            ) : (
              <p class="small">Only admins add and remove people.</p>
            ))}
          <ul aria-label="Members">
            {thread.members.map((member) => (
              <li key={member.account} class="person">
                <Avatar name={member.name} />
                <span class="lines">
                  <bdi>{member.name}</bdi>
                  <small class={member.distrust === Distrust.UNSPECIFIED ? "" : "bad"}>
                    {roles(member, isMe(member))}
                  </small>
                </span>
                {!isMe(member) && (
                  <IconButton
                    icon="shield"
                    label={`Verify ${member.name}`}
                    onClick={() => ask({ kind: "verify", name: member.name })}
                  />
                )}
                {admin && !isMe(member) && (
                  <IconButton
                    icon="remove"
                    label={`Remove ${member.name}`}
                    onClick={() => ask({ kind: "remove", group: group.id, member })}
                  />
                )}
              </li>
            ))}
          </ul>
          {activeGroup && (
            <button class="button quiet" onClick={() => ask({ kind: "leave", group: group.id })}>
              Leave group
            </button>
          )}
        </section>
      </div>
    </aside>
  );
}

function roles(member: Member, me: boolean): string {
  const all = [
    member.distrust !== Distrust.UNSPECIFIED && "Not trusted",
    me && "You",
    member.admin && "Admin",
    member.leaving && "Leaving",
    count(member.devices.length, "device"),
  ];
  return all.filter(Boolean).join(" · ");
}
