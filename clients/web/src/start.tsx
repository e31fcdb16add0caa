import { render } from "preact";

import type { Host } from "./state/api.js";
import { type Link, takeLink } from "./state/link.js";
import { currentPlace, replacePlace } from "./state/place.js";
import { Session } from "./state/session.js";
import { App } from "./view/app.js";

export function start(host: (link: Link) => Host): void {
  let session: Session | undefined;
  const show = (): void => {
    // A link that names no conversation, such as one with a new ticket, leaves the open one open.
    const place = currentPlace() ?? session?.place;
    session?.stop();
    const link = takeLink();
    if (place && link.group === undefined) replacePlace(place);
    session = new Session(link, host(link));
    render(null, document.body);
    render(<App session={session} />, document.body);
  };
  // Opening a link in a tab that already shows the page changes only the fragment.
  addEventListener("hashchange", show);
  addEventListener("popstate", () => session?.arrive());
  document.addEventListener("visibilitychange", () => session?.refresh());
  show();
}
