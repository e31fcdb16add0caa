/** Asking the user before a request is made. */

import type { JSX } from "preact";

import type { Outcome } from "../state/api.js";
import type { Page } from "./page.js";
import { Dialog } from "./parts/dialog.js";
import { type Fields, Form } from "./parts/form.js";
import { useLifetime } from "./parts/hooks.js";

export interface Question {
  title: string;
  action: string;
  danger?: boolean;
  body: JSX.Element;
  /** Makes the request. If the answer has a `group`, that is opened. */
  call: (field: Fields, data: FormData) => Promise<Outcome & { group?: string }>;
  /** Says whether it has dealt with a failure, which the dialog otherwise shows. */
  recover?: (error: unknown, field: Fields) => boolean;
  /** What follows once the dialog has closed. */
  next?: () => void;
}

export function ask(page: Page, question: Question): void {
  page.show(() => <Asking page={page} question={question} />);
}

export function Asking({ page, question }: { page: Page; question: Question }): JSX.Element {
  const { session } = page;
  const { title, action, danger, body, call, recover, next } = question;
  const lifetime = useLifetime();
  const submit = async (field: Fields, data: FormData): Promise<void> => {
    try {
      const outcome = await call(field, data);
      session.report(outcome);
      // Whoever has closed the dialog may be writing somewhere else by now.
      if (lifetime.aborted) return;
      page.close();
      if (outcome.group !== undefined) session.open(outcome.group);
      next?.();
    } catch (error) {
      if (lifetime.aborted) session.complain(error);
      else if (!recover?.(error, field)) throw error;
    }
  };
  return (
    <Dialog title={title} onClose={page.close}>
      <Form action={action} danger={danger} onSubmit={submit}>
        {body}
      </Form>
    </Dialog>
  );
}
