/** Where the user is. It is kept in the browser's history, so that a reload and Back lead there. */

export type Pane = "list" | "chat" | "details";

export interface Place {
  /** The open conversation. */
  group: string | undefined;
  /** The pane to show where there is room for only one. */
  pane: Pane;
}

/** Absent until this entry of the history has been given a place. */
export function currentPlace(): Place | undefined {
  return (history.state as Place | null) ?? undefined;
}

/** Makes a step that Back undoes. */
export function pushPlace(place: Place): void {
  const now = currentPlace();
  if (now?.pane !== place.pane || now.group !== place.group) history.pushState(place, "");
}

export function replacePlace(place: Place): void {
  history.replaceState(place, "");
}
