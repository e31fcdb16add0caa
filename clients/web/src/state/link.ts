/** Links to the page. They carry everything in the URL's fragment, which reaches no server. */

export interface Link {
  token: string;
  /** What to register with. */
  invite?: string | undefined;
  /** The conversation to open. */
  group?: string | undefined;
  /** The account whose safety number to show. */
  verify?: string | undefined;
}

/** Reads the link, and takes it out of the address bar. The token lasts as long as the tab. */
export function takeLink(): Link {
  const fields = new URLSearchParams(location.hash.slice(1));
  history.replaceState(null, "", "/");
  const token = fields.get("token")?.trim() ?? sessionStorage.getItem("token") ?? "";
  sessionStorage.setItem("token", token);
  return {
    token,
    invite: fields.get("invite") ?? undefined,
    group: fields.get("group") ?? undefined,
    verify: fields.get("verify") ?? undefined,
  };
}

export function linkTo(origin: string, { token, group, verify }: Link): string {
  const fields = new URLSearchParams({ token });
  if (group !== undefined) fields.set("group", group);
  if (verify !== undefined) fields.set("verify", verify);
  return `${origin}/#${fields.toString()}`;
}
