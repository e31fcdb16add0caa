import { open, RefusedError } from "sheaf-client";

const [home, name, invite] = process.argv.slice(2);
if (!home || !name || !invite) throw new Error("usage: echo HOME NAME INVITE");

const client = await open(home, { name, invite });
console.log(`${name} is listening`);

// The home remembers how far this reader has come.
for await (const { kind } of client.events({ reader: "echo" })) {
  if (kind.case !== "message") continue;
  const { group, id, own, text, replyTo } = kind.value;
  if (own || !text || replyTo) continue;
  try {
    // After a crash the last event comes again, and the key keeps it to one answer.
    await client.messages.send(group, text, { replyTo: id, idempotencyKey: id });
  } catch (error) {
    if (!(error instanceof RefusedError)) throw error;
    console.error("cannot answer:", error);
  }
}
