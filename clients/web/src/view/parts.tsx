/** Small pieces that every pane uses. */

import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { explain } from "../state/api.js";

const ICONS = {
  back: "M15 5l-7 7 7 7",
  clip: "M19 11l-7 7a4.5 4.5 0 01-6.5-6.5l7-7a3 3 0 014.3 4.3l-7 7a1.5 1.5 0 01-2.2-2.2L14 7",
  close: "M6 6l12 12M18 6L6 18",
  file: "M12 4v11M7 11l5 5 5-5M5 20h14",
  group:
    "M9 5a3.5 3.5 0 100 7 3.5 3.5 0 000-7zM3 19c0-5 12-5 12 0M16 5.5a3.5 3.5 0 010 6M18 15.5c2 .5 3 2 3 3.5",
  info: "M12 3a9 9 0 100 18 9 9 0 000-18zM12 11v5M12 8v.01",
  lock: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 017 0v3",
  message: "M4 5h16v11H10l-4 4v-4H4z",
  more: "M5 12a1 1 0 100 .01M13 12a1 1 0 100 .01M21 12a1 1 0 100 .01",
  pencil: "M4 20l1-5L16 4l4 4L9 19z",
  plus: "M12 5v14M5 12h14",
  remove: "M10 4a4 4 0 100 8 4 4 0 000-8zM3 20c0-6 14-6 14 0M17 11h5",
  reply: "M9 6l-5 5 5 5M4 11h10a6 6 0 016 6v1",
  rotate: "M20 4v5h-5M4 20v-5h5M20 9A8.5 8.5 0 004.5 9M4 15a8.5 8.5 0 0015.5 0",
  send: "M12 19V5M6 11l6-6 6 6",
  shield: "M12 3l7 3v6c0 4-3 7-7 9-4-2-7-5-7-9V6z",
  timer: "M12 5a8 8 0 100 16 8 8 0 000-16zM12 9v4l2 2M10 2h4",
  trash: "M5 7h14M10 4h4M7 7l1 13h8l1-13",
};

type IconName = keyof typeof ICONS;

export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={ICONS[name]} />
    </svg>
  );
}

interface IconButtonProps {
  icon: IconName;
  label: string;
  class?: string;
  onClick: () => void;
}

export function IconButton({ icon, label, class: extra, onClick }: IconButtonProps): JSX.Element {
  return (
    <button
      type="button"
      class={`round ${extra ?? ""}`}
      title={label}
      aria-label={label}
      onClick={onClick}
    >
      <Icon name={icon} />
    </button>
  );
}

/** A group has no initial, so that its title cannot make it look like a person. */
export function Avatar({ name, group }: { name: string; group?: boolean }): JSX.Element {
  let hue = 0;
  for (const letter of name) hue = (hue * 71 + (letter.codePointAt(0) ?? 0) * 137) % 360;
  return (
    <span class={group ? "avatar square" : "avatar"} style={{ "--hue": hue }} aria-hidden="true">
      {group ? <Icon name="group" /> : (/[\p{L}\p{N}]/u.exec(name)?.[0].toUpperCase() ?? "#")}
    </span>
  );
}

/** A click handler that skips the second click of a double click, when another row may be there. */
export function once(act: () => void): (event: MouseEvent) => void {
  return ({ detail }) => {
    if (detail < 2) act();
  };
}

/** Says whether the component is still on the page, for an answer that comes late. */
export function useShown(): { readonly current: boolean } {
  const shown = useRef(true);
  useLayoutEffect(() => () => (shown.current = false), []);
  return shown;
}

interface DialogProps {
  title: string;
  onClose: () => void;
  children: ComponentChildren;
}

export function Dialog({ title, onClose, children }: DialogProps): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector("input")?.focus();
  }, []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <header>
        <h2>{title}</h2>
        <IconButton icon="close" label="Close" onClick={() => dialog.current?.close()} />
      </header>
      {children}
    </dialog>
  );
}

export interface FormProps {
  action: string;
  danger?: boolean;
  /** Gets the fields by name. If it fails, the form says why and keeps what was typed. */
  onSubmit: (field: (name: string) => string) => Promise<void> | void;
  children: ComponentChildren;
}

export function Form({ action, danger, onSubmit, children }: FormProps): JSX.Element {
  const [busy, setBusy] = useState(false);
  const [problem, setProblem] = useState<string>();
  const submit = async (form: HTMLFormElement): Promise<void> => {
    const data = new FormData(form);
    setBusy(true);
    try {
      await onSubmit((name) => {
        const value = data.get(name);
        return typeof value === "string" ? value.trim() : "";
      });
    } catch (error) {
      setProblem(explain(error));
    }
    setBusy(false);
  };
  return (
    <form
      class="form"
      autocomplete="off"
      onSubmit={(event) => {
        event.preventDefault();
        void submit(event.currentTarget);
      }}
    >
      {children}
      {problem !== undefined && (
        <p class="bad" role="alert">
          {problem}
        </p>
      )}
      <button class={danger ? "button danger" : "button primary"} disabled={busy}>
        {action}
      </button>
    </form>
  );
}

interface FieldProps {
  label: string;
  name: string;
  hint?: string;
  initial?: string;
  optional?: boolean;
}

export function Field({ label, name, hint, initial, optional }: FieldProps): JSX.Element {
  return (
    <label>
      {label}
      <input
        name={name}
        placeholder={hint}
        defaultValue={initial}
        required={!optional}
        autocapitalize="none"
        spellcheck={false}
      />
    </label>
  );
}
