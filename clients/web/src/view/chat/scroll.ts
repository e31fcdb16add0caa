/** The history's scrolling: it stays at the end if it is there, and otherwise keeps its place. */

import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import type { Timeline } from "../../state/timeline.js";

/** Within this many pixels of the end, the history counts as being there. */
const NEAR_END = 20;
/** The share of the height that stays above a message that the history jumps to. */
const ABOVE_TARGET = 0.25;

/** Gives the ref for the element that scrolls, and keeps `timeline.atEnd` current. */
export function useScroll(timeline: Timeline, onChange: () => void): RefObject<HTMLDivElement> {
  const scroller = useRef<HTMLDivElement>(null);
  const lastTop = useRef(0);

  const notice = (): void => {
    // A hidden history has no height.
    if (!scroller.current?.clientHeight || timeline.target !== undefined) return;
    const { scrollHeight, scrollTop, clientHeight } = scroller.current;
    const near = scrollHeight - scrollTop - clientHeight < NEAR_END;
    // Only scrolling up leaves the end. A new row or a smaller window does not.
    const atEnd = !timeline.hasLater && (near || (timeline.atEnd && scrollTop >= lastTop.current));
    const changed = atEnd !== timeline.atEnd;
    [timeline.atEnd, lastTop.current] = [atEnd, scrollTop];
    if (changed) onChange();
  };
  const scrollTo = (top: number): void => {
    if (!scroller.current) return;
    if (scroller.current.scrollTop !== top) scroller.current.scrollTop = top;
    lastTop.current = scroller.current.scrollTop;
  };
  const follow = (): void => {
    const element = scroller.current;
    if (!element?.clientHeight) return;
    if (timeline.target !== undefined) {
      const row = element.querySelector<HTMLElement>(`[data-id="${timeline.target}"]`);
      timeline.target = undefined;
      scrollTo(row ? row.offsetTop - element.clientHeight * ABOVE_TARGET : element.scrollHeight);
      notice();
    } else if (timeline.atEnd) {
      scrollTo(element.scrollHeight);
    }
  };

  // This runs before the rows change, and the scroll event may still be to come.
  const drawn = useRef(timeline.rows);
  if (timeline.atEnd || drawn.current === timeline.rows) notice();
  const anchors = timeline.atEnd || !scroller.current ? [] : rowsFromTop(scroller.current);
  useLayoutEffect(() => {
    drawn.current = timeline.rows;
    const anchor = anchors.find(({ row }) => row.isConnected);
    if (anchor) scrollTo(anchor.top + bottom(anchor.row) - anchor.bottom);
    follow();
    notice();
  });

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element) return undefined;
    const observer = new ResizeObserver(() => timeline.atEnd && follow());
    observer.observe(element);
    element.addEventListener("scroll", notice);
    return () => observer.disconnect();
  }, []);
  return scroller;
}

/** Where a row ends within the history. Its top moves when it gains or loses its sender's name. */
function bottom(row: HTMLElement): number {
  return row.offsetTop + row.offsetHeight;
}

function rowsFromTop(scroller: HTMLElement): { row: HTMLElement; bottom: number; top: number }[] {
  const top = scroller.scrollTop;
  const rows = Array.from(
    scroller.querySelectorAll<HTMLElement>(":scope > :is(.message, .notice)"),
  );
  return rows.map((row) => ({ row, bottom: bottom(row), top })).filter((it) => it.bottom > top);
}
