import { render } from "preact";

import type { Host } from "./state/api.js";
import { type Link, takeLink } from "./state/link.js";
import { Session } from "./state/session.js";
import { App } from "./view/app.js";

export function start(host: (link: Link) => Host): void {
  let session: Session | undefined;
  const show = (): void => {
    session?.stop();
    const link = takeLink();
    session = new Session(link, host(link));
    render(null, document.body);
    render(<App session={session} />, document.body);
  };
  // Opening a link in a tab that already shows the page changes only the fragment.
  addEventListener("hashchange", show);
  document.addEventListener("visibilitychange", () => session?.refresh());
  show();
}
