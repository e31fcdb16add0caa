/** A button that opens a list of actions. */

import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { arrows } from "./hooks.js";
import { Icon, type IconName } from "./icon.js";

const MARGIN = 8;

export interface Action {
  icon: IconName;
  label: string;
  danger?: boolean;
  run: () => void;
}

/** Those that are false are left out. */
export type Actions = (Action | false)[];

interface Props {
  label: string;
  icon?: IconName;
  tabIndex?: number;
  actions: () => Actions;
  /** What stands above the actions. */
  children?: ComponentChildren;
}

export function Menu({ label, icon = "more", tabIndex, actions, children }: Props): JSX.Element {
  const [open, setOpen] = useState(false);
  const button = useRef<HTMLButtonElement>(null);
  const menu = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!button.current || !menu.current) return;
    button.current.popoverTargetElement = menu.current;
    if (!open) return;
    place(menu.current, button.current.getBoundingClientRect());
    menu.current.querySelector("button")?.focus();
  }, [open]);
  return (
    <>
      <button
        ref={button}
        type="button"
        class="round more"
        title={label}
        aria-label={label}
        aria-expanded={open}
        tabIndex={tabIndex}
      >
        <Icon name={icon} />
      </button>
      <div
        ref={menu}
        class="menu"
        popover="auto"
        onToggle={({ newState }) => setOpen(newState === "open")}
        onClickCapture={() => menu.current?.hidePopover()}
        onKeyDown={arrows("button")}
      >
        {open && children}
        {open && <ActionButtons actions={actions()} />}
      </div>
    </>
  );
}

export function ActionButtons({ actions }: { actions: Actions }): JSX.Element {
  return (
    <>
      {actions.map(
        (it) =>
          it && (
            <button
              key={it.label}
              type="button"
              class={it.danger ? "action bad" : "action"}
              onClick={it.run}
            >
              <Icon name={it.icon} /> {it.label}
            </button>
          ),
      )}
    </>
  );
}

/** Opens the menu that is within the element that has the handler. */
export function openMenu(event: Event): void {
  event.preventDefault();
  if (event.currentTarget instanceof Element) {
    event.currentTarget.querySelector<HTMLElement>(".menu")?.togglePopover(true);
  }
}

/** Below its button if there is room, and always within the window. */
function place(menu: HTMLElement, button: DOMRect): void {
  const { width, height } = menu.getBoundingClientRect();
  const within = (at: number, room: number): string =>
    `${String(Math.max(MARGIN, Math.min(at, room - MARGIN)))}px`;
  const fits = button.bottom + height + MARGIN < innerHeight;
  menu.style.top = within(fits ? button.bottom : button.top - height, innerHeight - height);
  menu.style.left = within(button.right - width, innerWidth - width);
}
