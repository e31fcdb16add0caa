/** Completing a mention while it is typed. */

import type { JSX, RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Member } from "sheaf-api";

import { completions } from "../../state/mentions.js";
import { handle, nameOf } from "../../words/names.js";
import { Avatar } from "../parts/picture.js";

interface Completion {
  list: JSX.Element | false;
  /** For the field: the id of the chosen option. */
  active: string | undefined;
  /** Call it when the text or the caret may have moved. */
  update: () => void;
  dismiss: () => void;
  /** Says whether the key was meant for the list. */
  takeKey: (key: string) => boolean;
}

export function useCompletion(
  field: RefObject<HTMLTextAreaElement>,
  members: Member[],
  setText: (text: string) => void,
): Completion {
  const [before, setBefore] = useState("");
  const [chosen, choose] = useState(0);
  const caret = useRef<number>();
  useLayoutEffect(() => {
    if (caret.current !== undefined) field.current?.setSelectionRange(caret.current, caret.current);
    caret.current = undefined;
  });

  const { at, fitting } = completions(before, members);
  const dismiss = (): void => setBefore("");
  const complete = ({ name }: Member): void => {
    const start = `${before.slice(0, at)}@${name} `;
    caret.current = start.length;
    setText(start + (field.current?.value.slice(before.length) ?? ""));
    dismiss();
  };
  const takeKey = (key: string): boolean => {
    const member = fitting[chosen];
    if (!member || before !== textBefore(field.current)) return false;
    if (key === "Enter" || key === "Tab") complete(member);
    else if (key === "ArrowDown") choose((chosen + 1) % fitting.length);
    else if (key === "ArrowUp") choose((chosen + fitting.length - 1) % fitting.length);
    else if (key === "Escape") dismiss();
    else return false;
    return true;
  };
  const update = (): void => {
    setBefore(textBefore(field.current));
    choose(0);
  };
  const id = (index: number): string => `mention-${String(index)}`;
  const list = fitting.length > 0 && (
    <ul class="completions" role="listbox" aria-label="Mention">
      {fitting.map((member, index) => (
        <li
          key={member.account}
          id={id(index)}
          class="person"
          role="option"
          aria-selected={index === chosen}
          onMouseDown={(event) => event.preventDefault()}
          onClick={() => complete(member)}
        >
          <Avatar name={nameOf(member)} image={member.avatar} />
          <span class="lines">
            <bdi>{nameOf(member)}</bdi>
            <small>{handle(member.name)}</small>
          </span>
        </li>
      ))}
    </ul>
  );
  return { list, active: list ? id(chosen) : undefined, update, dismiss, takeKey };
}

function textBefore(field: HTMLTextAreaElement | null): string {
  return field?.value.slice(0, field.selectionStart) ?? "";
}
