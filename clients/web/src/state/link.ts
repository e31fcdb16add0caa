/** Links to the page. They carry everything in the URL's fragment, which reaches no server. */

export interface Link {
  /** What lets this browser in, once. */
  ticket?: string | undefined;
  /** Another daemon's page, to go on to. */
  peer?: string | undefined;
  /** What to register with. */
  invite?: string | undefined;
  /** The conversation to open. */
  group?: string | undefined;
  /** The account whose safety number to show. */
  verify?: string | undefined;
}

/** Reads the link, and takes it out of the address bar. */
export function takeLink(): Link {
  const fields = new URLSearchParams(location.hash.slice(1));
  history.replaceState(history.state, "", "/");
  const field = (name: keyof Link): string | undefined => fields.get(name) ?? undefined;
  return {
    ticket: field("ticket"),
    peer: field("peer"),
    invite: field("invite"),
    group: field("group"),
    verify: field("verify"),
  };
}

/** The fields of a fragment. */
export function fragment(link: Link): string {
  const entries = Object.entries(link) as [string, string | undefined][];
  const fields = new URLSearchParams();
  for (const [name, value] of entries) if (value !== undefined) fields.set(name, value);
  return fields.toString();
}

/** A link to a peer. It holds no secret: this page fetches a ticket when the link is followed. */
export function linkTo(peer: string, { group, verify }: Link): string {
  return `/#${fragment({ peer, group, verify })}`;
}
