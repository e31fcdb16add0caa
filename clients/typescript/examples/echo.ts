import { open } from "sheaf-client";

const [home, name, invite] = process.argv.slice(2);
if (!home || !name || !invite) throw new Error("usage: echo HOME NAME INVITE");

const client = await open(home, { name, invite });
const { cursor } = await client.status();
console.log(`${name} is listening`);

for await (const { kind } of client.events({ after: cursor })) {
  if (kind.case !== "message") continue;
  const { group, id, own, text, replyTo } = kind.value;
  if (own || !text || replyTo) continue;
  await client.messages.send(group, text, { replyTo: id }).catch(console.error);
}
