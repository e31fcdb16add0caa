/** The right pane: a conversation's settings, members and keys. */

import type { JSX } from "preact";

import { duration } from "../../words/amounts.js";
import { closed, handle, nature, title } from "../../words/names.js";
import type { OpenProps } from "../page.js";
import { Icon, IconButton } from "../parts/icon.js";
import { ActionButtons, type Actions } from "../parts/menu.js";
import { GroupAvatar } from "../parts/picture.js";
import { InviteLinks } from "./invites.js";
import { Keys } from "./keys.js";
import { Members, block } from "./members.js";
import { Requests } from "./requests.js";
import { editGroup, leave, setDisappearing, setRules } from "./settings.js";

export function Details(props: OpenProps): JSX.Element {
  const { page, thread, group } = props;
  const { session } = page;
  const { direct, disappearAfter } = group;
  const active = closed(group) === undefined;
  const admin =
    active && direct === undefined && (thread.member(session.profile?.name)?.admin ?? false);
  const timer = `Disappearing: ${disappearAfter ? duration(disappearAfter) : "off"}`;
  const links = (): void => page.show(() => <InviteLinks page={page} group={group.id} />);
  const settings: Actions = [
    admin && { icon: "pencil", label: "Title and picture", run: () => editGroup(page, group) },
    (admin || (active && direct !== undefined)) && {
      icon: "timer",
      label: timer,
      run: () => setDisappearing(page, group),
    },
    admin && { icon: "link", label: "Invite links", run: links },
    admin && { icon: "settings", label: "Rules", run: () => setRules(page, group) },
  ];
  const endings: Actions = [
    active &&
      direct === undefined && {
        icon: "remove",
        label: "Leave group",
        danger: true,
        run: () => leave(page, group),
      },
    direct !== undefined &&
      !session.list.blocked.includes(direct) && {
        icon: "block",
        label: `Block ${handle(direct)}`,
        danger: true,
        run: () => block(page, direct),
      },
  ];
  return (
    <aside class="details" aria-label="Details">
      <header class="bar">
        <h2>Details</h2>
        <span class="badge">
          <Icon name="lock" /> End-to-end encrypted
        </span>
        <IconButton
          icon="close"
          label="Back to chat"
          class="to-chat"
          onClick={() => session.show("chat")}
        />
      </header>
      <div class="sections">
        <section class="portrait">
          <GroupAvatar group={group} />
          <bdi>{title(group)}</bdi>
          <small>{direct === undefined ? nature(group) : handle(direct)}</small>
          {group.description !== "" && <p class="text">{group.description}</p>}
        </section>
        <div class="actions">
          <ActionButtons actions={settings} />
        </div>
        {admin && thread.requests.length > 0 && <Requests {...props} />}
        <Members {...props} admin={admin} />
        <Keys {...props} />
        <div class="actions">
          <ActionButtons actions={endings} />
        </div>
      </div>
    </aside>
  );
}
