/** A conversation's members, and what the user can do about each. */

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { Distrust, type Group, type Member } from "sheaf-api";

import { count } from "../../words/amounts.js";
import { closed, handle, nameOf, names } from "../../words/names.js";
import { ask } from "../ask.js";
import { namesIn, writeTo } from "../list/starting.js";
import type { OpenProps, Page } from "../page.js";
import { Field } from "../parts/form.js";
import { Icon, IconButton } from "../parts/icon.js";
import { type Actions, Menu } from "../parts/menu.js";
import { Avatar } from "../parts/picture.js";
import { verify } from "./safety.js";

/** Members shown at first, and added by each "Show more". */
const [FIRST, MORE] = [5, 100];

interface Props extends OpenProps {
  /** Whether the user can act as the group's admin. */
  admin: boolean;
}

export function Members(props: Props): JSX.Element {
  const { page, thread, group, admin } = props;
  const [shown, setShown] = useState(FIRST);
  const activeGroup = closed(group) === undefined && group.direct === undefined;
  return (
    <section>
      <h3>{count(group.memberCount, "member")}</h3>
      {activeGroup &&
        (admin || group.anyoneMayAdd ? (
          <button class="button" onClick={() => add(props)}>
            <Icon name="plus" /> Add people
          </button>
        ) : (
          <p class="small">Only admins add and remove people.</p>
        ))}
      <ul aria-label="Members">
        {thread.members.slice(0, shown).map((member) => {
          const me = member.account === page.session.profile?.account;
          return (
            <li key={member.account} class="person">
              <Avatar name={nameOf(member)} image={member.avatar} />
              <span class="lines">
                <bdi>{nameOf(member)}</bdi>
                <small
                  class={member.distrust === Distrust.UNSPECIFIED ? "" : "bad"}
                  title={count(member.devices.length, "device")}
                >
                  {roles(group, member, me)}
                </small>
              </span>
              {!me && (
                <IconButton
                  icon="shield"
                  label={`Verify ${member.name}`}
                  onClick={() => verify(page, member.name)}
                />
              )}
              {(!me || admin) && (
                <Menu
                  label={`About ${member.name}`}
                  actions={() => memberActions(props, member, me)}
                />
              )}
            </li>
          );
        })}
      </ul>
      {thread.members.length > shown && (
        <button class="action small" onClick={() => setShown(shown + MORE)}>
          <Icon name="down" /> Show more members
        </button>
      )}
    </section>
  );
}

function roles(group: Group, member: Member, me: boolean): string {
  const all = [
    handle(member.name),
    member.distrust !== Distrust.UNSPECIFIED && "Not trusted",
    me && "You",
    member.admin && group.direct === undefined && "Admin",
    group.heir === member.name && "Heir",
    member.leaving && "Leaving",
  ];
  return all.filter(Boolean).join(" · ");
}

function memberActions({ page, group, admin }: Props, member: Member, me: boolean): Actions {
  const { session } = page;
  const { name } = member;
  const request = { group: group.id, members: [member.account] };
  const toggleAdmin = (): void =>
    void session.act(session.api.setAdmin({ ...request, admin: !member.admin }));
  const unblock = (): void => void session.act(session.api.setBlocked({ name, blocked: false }));
  const remove = (): void =>
    ask(page, {
      title: `Remove ${handle(name)}?`,
      action: "Remove",
      danger: true,
      body: <p>The group gets new keys. They keep what they have, and can read nothing new.</p>,
      call: () => session.api.removeMembers(request),
    });
  return [
    !me &&
      group.direct !== name && {
        icon: "message",
        label: "Write to them",
        run: () => void writeTo(page, name),
      },
    admin && {
      icon: "star",
      label: member.admin ? "Dismiss as admin" : "Make admin",
      run: toggleAdmin,
    },
    admin && !me && { icon: "remove", label: "Remove from the group", danger: true, run: remove },
    !me &&
      (session.list.blocked.includes(name)
        ? { icon: "block", label: "Unblock", run: unblock }
        : { icon: "block", label: "Block", danger: true, run: () => block(page, name) }),
  ];
}

function add({ page, thread, group }: OpenProps): void {
  const { api, peers } = page.session;
  const outside = peers.map((it) => it.name).filter((it) => !thread.member(it));
  ask(page, {
    title: "Add people",
    action: "Add",
    body: (
      <>
        <p>
          They can read what is sent from now on, and{" "}
          {group.sharesHistory ? "the recent messages" : "nothing from before"}.
        </p>
        <Field label="People" name="names" hint="Names, with commas between" />
        {outside.length > 0 && <p class="small">Not in this group: {names(outside)}</p>}
      </>
    ),
    call: (field) => api.addMembers({ group: group.id, names: namesIn(field("names")) }),
  });
}

export function block(page: Page, name: string): void {
  ask(page, {
    title: `Block ${handle(name)}?`,
    action: "Block",
    danger: true,
    body: (
      <p>
        Their invitations are declined, now and later, and you leave your direct chat. You still see
        them in the groups that you share.
      </p>
    ),
    call: () => page.session.api.setBlocked({ name, blocked: true }),
  });
}
