/** Forms and their fields. */

import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";

import { explain } from "../../state/api.js";
import { duration } from "../../words/amounts.js";

/** Gives a field's text by its name, without the space around it. */
export type Fields = (name: string) => string;

interface FormProps {
  action: string;
  danger?: boolean | undefined;
  /** If it fails, the form says why and keeps what was typed. */
  onSubmit: (field: Fields, data: FormData) => Promise<void> | void;
  children?: ComponentChildren;
}

export function Form({ action, danger, onSubmit, children }: FormProps): JSX.Element {
  const [busy, setBusy] = useState(false);
  const [problem, setProblem] = useState<string>();
  const submit = async (form: HTMLFormElement): Promise<void> => {
    const data = new FormData(form);
    setBusy(true);
    setProblem(undefined);
    try {
      await onSubmit((name) => exact(data, name).trim(), data);
    } catch (error) {
      setProblem(explain(error));
    }
    setBusy(false);
  };
  return (
    <form
      class="form"
      autocomplete="off"
      aria-busy={busy}
      onSubmit={(event) => {
        event.preventDefault();
        if (!busy) void submit(event.currentTarget);
      }}
    >
      {children}
      <Problem text={problem} />
      <button class={danger ? "button danger" : "button primary"} disabled={busy}>
        {action}
      </button>
    </form>
  );
}

/** A field's text as it was typed. */
export function exact(data: FormData, name: string): string {
  const value = data.get(name);
  return typeof value === "string" ? value : "";
}

export function chosenFile(data: FormData, name: string): File | undefined {
  const value = data.get(name);
  return value instanceof File && value.name !== "" ? value : undefined;
}

export function Problem({ text }: { text: string | undefined }): JSX.Element | null {
  if (text === undefined) return null;
  return (
    <p class="bad" role="alert">
      {text}
    </p>
  );
}

interface FieldProps {
  label: string;
  name: string;
  type?: "text" | "password" | "file";
  hint?: string;
  initial?: string | undefined;
  optional?: boolean;
}

export function Field({ label, name, type, hint, initial, optional }: FieldProps): JSX.Element {
  return (
    <label>
      {label}
      <input
        name={name}
        type={type}
        placeholder={hint}
        defaultValue={initial}
        required={!optional}
        autocapitalize="none"
        spellcheck={false}
      />
    </label>
  );
}

export function Check({
  label,
  name,
  initial,
}: {
  label: string;
  name: string;
  initial?: boolean;
}): JSX.Element {
  return (
    <label class="check">
      <input type="checkbox" name={name} defaultChecked={initial} /> {label}
    </label>
  );
}

interface ChoiceProps {
  label: string;
  name: string;
  options: [value: string, text: string][];
  initial?: string;
}

export function Choice({ label, name, options, initial }: ChoiceProps): JSX.Element {
  const [chosen, choose] = useState(initial ?? options[0]?.[0]);
  return (
    <label>
      {label}
      <select name={name} value={chosen} onChange={(it) => choose(it.currentTarget.value)}>
        {options.map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

interface DurationProps {
  label: string;
  name: string;
  /** What 0 is called. */
  never: string;
  seconds: number[];
  /** It is offered too, since another app may have set any time. */
  initial: bigint;
}

export const [MINUTE, HOUR, DAY, WEEK] = [60, 3600, 86_400, 604_800];

export function Duration({ never, seconds, initial, ...field }: DurationProps): JSX.Element {
  const all = [...new Set([0, ...seconds, Number(initial)])].sort((a, b) => a - b);
  const options = all.map((it): [string, string] => [
    String(it),
    it ? duration(BigInt(it)) : never,
  ]);
  return <Choice {...field} options={options} initial={String(initial)} />;
}
