/**
 * What this tab shows the daemon. It lasts as long as the tab, which hands it to further tabs of the
 * same page. A cookie would go to every port of this host.
 */

const STORED = "credential";
/** The message by which a tab asks the others. Any other message is a credential. */
const ASK = "";
const PATIENCE_MS = 1000;

const tabs = new BroadcastChannel("credential");
/** Set while this tab waits for the others. */
let arrived: (() => void) | undefined;

tabs.addEventListener("message", ({ data }: MessageEvent<string>) => {
  const own = credential();
  if (data === ASK) {
    if (own !== undefined) tabs.postMessage(own);
  } else if (own === undefined) {
    sessionStorage.setItem(STORED, data);
    if (arrived) arrived();
    else location.reload();
  }
});

export function credential(): string | undefined {
  return sessionStorage.getItem(STORED) ?? undefined;
}

/** Drops a credential that the daemon has refused. */
export function forget(refused: string): void {
  if (credential() === refused) sessionStorage.removeItem(STORED);
}

/** Gets a credential for a ticket or the token. Resolves to whether the daemon took that. */
export async function exchange(secret: string): Promise<boolean> {
  // Other characters cannot be put in an HTTP header.
  if (!/^[!-~]+$/.test(secret)) return false;
  const headers = { authorization: `Bearer ${secret}` };
  const response = await fetch("/credential", { method: "POST", headers });
  if (!response.ok) return false;
  const issued = await response.text();
  sessionStorage.setItem(STORED, issued);
  tabs.postMessage(issued);
  return true;
}

/** Ends once this tab has a credential, or has tried the ticket and the other tabs in vain. */
export async function signIn(ticket: string | undefined): Promise<void> {
  if (ticket !== undefined) await exchange(ticket).catch(() => false);
  if (credential() !== undefined) return;
  await new Promise<void>((resolve) => {
    arrived = resolve;
    setTimeout(resolve, PATIENCE_MS);
    tabs.postMessage(ASK);
  });
  arrived = undefined;
}
