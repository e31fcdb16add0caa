/** Both sides of linking a device. */

import type { JoinLinkResponse, OfferLinkResponse } from "sheaf-api";

/** What a link under way has for the user: the link to hand over, or the code to compare. */
export interface Step {
  case: "link" | "code";
  value: string;
}

/** Ends once the device is linked. */
export async function followLink(
  steps: AsyncIterable<OfferLinkResponse | JoinLinkResponse>,
  show: (step: Step | undefined) => void,
): Promise<void> {
  try {
    for await (const { step } of steps)
      if (step.case === "link" || step.case === "code") show(step);
  } finally {
    show(undefined);
  }
}
