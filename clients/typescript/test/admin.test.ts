import assert from "node:assert/strict";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";

import { Code, ConnectError } from "@connectrpc/connect";
import { ClosedError, Reason, UnavailableError } from "sheaf-client";
import { connectAdmin, openAdmin } from "sheaf-client/admin";

import { refused, scenario, thrown, type World } from "./world.js";

const TOKEN = "0123456789abcdef".repeat(2);

/** Starts a further relay in the folder `tls`, and gives its admin address. */
async function listen(world: World, tls: "on" | "off"): Promise<string> {
  const free = createServer().listen(0, "127.0.0.1");
  await once(free, "listening");
  const address = `127.0.0.1:${String((free.address() as AddressInfo).port)}`;
  await once(free.close(), "close");
  await world.startRelay(tls, {
    SHEAF_RELAY_ADMIN_LISTEN: address,
    SHEAF_RELAY_ADMIN_TOKEN: TOKEN,
    SHEAF_RELAY_ADMIN_TLS: tls,
  });
  return address;
}

scenario("a back end fixes a name", async (world) => {
  const admin = openAdmin(world.path("relay"));
  const { url: invite } = await admin.issueInvite({ name: "alice" });
  await refused(world.user("mallory", { invite }), Reason.BAD_INVITE);
  await world.user("alice", { invite });
  assert.deepEqual(
    (await admin.listAccounts({})).accounts.map((it) => it.name),
    ["alice"],
  );
  admin.close();
  await thrown(admin.listAccounts({}), ClosedError);
  await thrown(openAdmin(world.folder).listAccounts({}), UnavailableError);
});

scenario("TCP needs the token, and TLS the relay's own authority", async (world) => {
  const [plain, secure] = [await listen(world, "off"), await listen(world, "on")];
  assert.match((await connectAdmin(plain, `${TOKEN}\n`).issueInvite({})).url, /^sheaf:/);
  const wrong = await thrown(
    connectAdmin(plain, TOKEN.toUpperCase()).issueInvite({}),
    ConnectError,
  );
  assert.equal(wrong.code, Code.Unauthenticated);

  const admin = connectAdmin(secure, TOKEN, { authority: world.path("on", "authority.der") });
  assert.equal((await admin.issueInvite({ note: "over TLS" })).invite?.note, "over TLS");
  for (const options of [{ authority: world.path("off", "authority.der") }, { tls: true }]) {
    await thrown(connectAdmin(secure, TOKEN, options).issueInvite({}), UnavailableError);
  }
});
