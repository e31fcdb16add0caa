/** The middle pane: a conversation's history, and the way to add to it. */

import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { duration } from "../../words/amounts.js";
import { closed, handle, names, nature } from "../../words/names.js";
import { isolate } from "../../words/text.js";
import { erasingActions } from "../details/erasing.js";
import { preferenceActions } from "../list/preferences.js";
import type { OpenProps } from "../page.js";
import { Icon, IconButton } from "../parts/icon.js";
import { Menu } from "../parts/menu.js";
import { GroupAvatar, Title } from "../parts/picture.js";
import { Composer } from "./composer.js";
import { History } from "./history.js";
import { Standing } from "./standing.js";
import { attach } from "./tray.js";

export function Conversation(props: OpenProps): JSX.Element {
  const { page, group } = props;
  const { session } = page;
  const ended = closed(group);
  const offline = session.offline && `Offline: ${isolate(session.offline)}`;
  const trouble = session.trouble ?? offline;
  const [dragging, setDragging] = useState(false);
  /** Gives the files of a drag that this pane takes. */
  const take = (event: DragEvent): FileList | undefined => {
    if (!event.dataTransfer?.types.includes("Files")) return undefined;
    // The browser would otherwise leave the page for the file.
    event.preventDefault();
    return ended === undefined ? event.dataTransfer.files : undefined;
  };
  return (
    <main
      class={dragging ? "chat dropping" : "chat"}
      onDragOver={(event) => setDragging(take(event) !== undefined)}
      onDragLeave={() => setDragging(false)}
      onDrop={(event) => {
        setDragging(false);
        void attach(page, group.id, take(event));
      }}
    >
      <Header {...props} />
      {trouble !== undefined && (
        <p class="banner warn" role="status">
          {trouble}
        </p>
      )}
      {group.disappearAfter > 0n && (
        <p class="timer small">
          <Icon name="timer" /> New messages disappear after {duration(group.disappearAfter)}
        </p>
      )}
      <History {...props} />
      {ended === undefined ? (
        <>
          <Standing {...props} />
          <Composer {...props} />
        </>
      ) : (
        <p class="banner">{ended}</p>
      )}
    </main>
  );
}

function Header({ page, thread, group }: OpenProps): JSX.Element {
  const { session } = page;
  const typing = [...thread.typing.keys()].map(thread.who);
  const last = thread.timeline.hasLater ? undefined : thread.timeline.messages.at(-1);
  const about = group.direct === undefined ? nature(group) : handle(group.direct);
  return (
    <header class="bar">
      <IconButton
        icon="back"
        label="Conversations"
        class="to-list"
        onClick={() => session.show("list")}
      />
      <GroupAvatar group={group} />
      <div class="lines">
        <h2 class="line">
          <Title group={group} />
        </h2>
        <small>
          {typing.length > 0
            ? `${names(typing)} ${typing.length > 1 ? "are" : "is"} typing…`
            : about}
        </small>
      </div>
      <IconButton
        icon="search"
        label="Find in this conversation"
        onClick={() => session.startSearch(group)}
      />
      <IconButton
        icon="info"
        label="Details"
        class="to-details"
        onClick={() => session.show("details")}
      />
      <Menu
        label="More"
        actions={() => [...preferenceActions(page, group, last), ...erasingActions(page, group)]}
      />
    </header>
  );
}
