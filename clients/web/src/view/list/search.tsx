/** The search's field, and what it has found. */

import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import type { Group, Message } from "sheaf-api";

import type { Session } from "../../state/session.js";
import { when } from "../../words/amounts.js";
import { nature, senderOf, title } from "../../words/names.js";
import { fold, isolate, literal } from "../../words/text.js";
import { Problem } from "../parts/form.js";
import { useChange } from "../parts/hooks.js";
import { Icon, IconButton } from "../parts/icon.js";
import { GroupAvatar, Title } from "../parts/picture.js";
import { More } from "./conversations.js";

const CONVERSATIONS_SHOWN = 5;
/** How many characters of a hit are shown before the word that was found, and in all. */
const [LEAD, EXCERPT] = [20, 160];

export function SearchField({ session }: { session: Session }): JSX.Element {
  const { search } = session;
  const field = useRef<HTMLInputElement>(null);
  useChange(search.calls, () => {
    field.current?.focus();
    field.current?.select();
  });
  const set = (query: string, scope: Group | undefined): void => {
    search.set(query, scope);
    session.onChange();
    session.refresh();
  };
  return (
    <search class="search">
      <Icon name="search" />
      <input
        ref={field}
        dir="auto"
        aria-label="Search"
        placeholder="Search"
        value={search.query}
        onInput={(it) => set(it.currentTarget.value, search.scope)}
        onKeyDown={({ key }) => key === "Escape" && set("", undefined)}
      />
      {(search.query !== "" || search.scope) && (
        <IconButton icon="close" label="End the search" onClick={() => set("", undefined)} />
      )}
      {search.scope && (
        <small class="scope">
          Only in {isolate(title(search.scope))}.{" "}
          <button class="plain" onClick={() => session.startSearch(undefined)}>
            Search everywhere
          </button>
        </small>
      )}
    </search>
  );
}

export function Results({ session }: { session: Session }): JSX.Element {
  const { search } = session;
  const { query, scope, found, groups } = search;
  const sought = fold(query.trim());
  const fits = (it: Group): boolean => fold(`${title(it)} @${it.direct ?? ""}`).includes(sought);
  const named = scope ? [] : [...groups.values()].filter(fits).slice(0, CONVERSATIONS_SHOWN);
  return (
    <nav class="groups" aria-label="Results">
      {named.map((group) => (
        <button key={group.id} class="conversation person" onClick={() => session.open(group.id)}>
          <GroupAvatar group={group} />
          <span class="lines">
            <span class="line">
              <Title group={group} />
            </span>
            <small>{nature(group)}</small>
          </span>
        </button>
      ))}
      {found?.hits.map((hit) => (
        <Hit key={hit.group + hit.id} session={session} hit={hit} group={groups.get(hit.group)} />
      ))}
      {found?.hasMore && <More session={session} of={search} />}
      <Problem text={found?.problem} />
      {found?.hits.length === 0 && found.problem === undefined && (
        <p class="small" role="status">
          No message has these words.
        </p>
      )}
    </nav>
  );
}

interface HitProps {
  session: Session;
  hit: Message;
  group: Group | undefined;
}

function Hit({ session, hit, group }: HitProps): JSX.Element {
  const words = session.search.query.trim().split(/\s+/).map(literal);
  const pattern = new RegExp(`(${words.join("|")})`, "iu");
  const text = `${hit.text} ${hit.attachment?.name ?? ""}`.trim();
  const from = Math.max(0, text.search(pattern) - LEAD);
  // A cut may leave half of a character at either end.
  const excerpt = text.slice(from, from + EXCERPT).replaceAll(/\p{Surrogate}/gu, "");
  return (
    <button class="conversation person hit" onClick={() => session.open(hit.group, hit.id)}>
      {group && <GroupAvatar group={group} />}
      <span class="lines">
        <span class="line">
          {group && <Title group={group} />}
          <time>{when(hit.time)}</time>
        </span>
        <small>
          {hit.own ? "You" : isolate(senderOf(hit))}:{" "}
          <bdi>
            {from > 0 && "…"}
            {excerpt.split(pattern).map((part, at) => (at % 2 ? <mark>{part}</mark> : part))}
          </bdi>
        </small>
      </span>
    </button>
  );
}
