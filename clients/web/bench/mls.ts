/** ts-mls at the workloads of integration-tests/comparison, whose README has the method. */

import * as mls from "ts-mls";
import { decodeRatchetTree, encodeRatchetTree } from "ts-mls/ratchetTree.js";

const SUITE = "MLS_256_XWING_AES256GCM_SHA512_Ed25519";
const SIZE = 1000;
const SAMPLES = 3;
/** Indexes into the harness's list of workloads. */
const [UPDATE_WARM, JOIN_FRESH] = ["0", "4"];

const cipherSuite = await mls.getCiphersuiteImpl(mls.getCiphersuiteFromName(SUITE));

type Guest = Awaited<ReturnType<typeof mls.generateKeyPackage>>;
type Samples = Record<string, number[]>;
/** Takes one sample. */
type Room = (samples: Samples) => Promise<void>;

const rooms = new Map<string, Room>();

export async function answer(line: string): Promise<string> {
  if (line === "") return SUITE;
  const room = rooms.get(line) ?? (await (line === JOIN_FRESH ? joins() : updates(line)));
  rooms.set(line, room);
  const samples: Samples = {};
  for (let count = 0; count < SAMPLES; count++) await room(samples);
  const median = (values: number[]): number => values.sort((a, b) => a - b)[SAMPLES >> 1] ?? NaN;
  const pairs = Object.entries(samples).map(([name, it]) => `${name}=${String(median(it) * 1e6)}`);
  return pairs.join(" ");
}

async function updates(workload: string): Promise<Room> {
  const { state, guests, welcome } = await found(SIZE);
  const warming = workload === UPDATE_WARM ? Array.from({ length: 10 }, (_, it) => 1 << it) : [];
  const members = [state];
  for (const leaf of [...warming, SIZE - 1])
    members.push(await join(at(guests, leaf - 1), welcome));
  // Each has done its part once it has updated. Its nodes stay in the tree.
  for (; members.length > 2; members.splice(1, 1)) await update(members, 1, {});
  return (samples) => update(members, 0, samples);
}

async function joins(): Promise<Room> {
  const last = await guest(SIZE - 1);
  const { state, welcome } = await add((await found(SIZE - 1)).state, [last]);
  return async (samples) => {
    agree([state, await time(samples, "join", () => join(last, welcome))]);
  };
}

async function update(members: mls.ClientState[], by: number, samples: Samples): Promise<void> {
  const before = at(members, by);
  const upload = await time(samples, "make", async () => {
    const made = await mls.createCommit(
      { state: before, cipherSuite },
      { wireAsPublicMessage: true },
    );
    members[by] = made.newState;
    return mls.encodeMlsMessage(made.commit);
  });
  for (const [index, state] of members.entries()) {
    if (index === by) continue;
    members[index] = await time(samples, "apply", async () => {
      const message = mls.decodeMlsMessage(upload, 0)?.[0];
      if (message?.wireformat !== "mls_public_message") throw new Error("that is no commit");
      const { publicMessage } = message;
      return (await mls.processPublicMessage(state, publicMessage, mls.emptyPskIndex, cipherSuite))
        .newState;
    });
  }
  agree(members);
  if (authenticator(before) === authenticator(at(members, by))) throw new Error("no new epoch");
}

interface Added {
  state: mls.ClientState;
  welcome: { message: Uint8Array; tree: Uint8Array };
}

async function found(size: number): Promise<Added & { guests: Guest[] }> {
  const { publicPackage, privatePackage } = await guest(0);
  const state = await mls.createGroup(
    Uint8Array.of(1),
    publicPackage,
    privatePackage,
    [],
    cipherSuite,
  );
  const guests = [];
  for (let leaf = 1; leaf < size; leaf++) guests.push(await guest(leaf));
  return { ...(await add(state, guests)), guests };
}

function guest(leaf: number): Promise<Guest> {
  const identity = new TextEncoder().encode(`member-${String(leaf).padStart(4, "0")}`);
  // The default lists every suite and some random values, which would only make the tree larger.
  const capabilities: mls.Capabilities = {
    versions: ["mls10"],
    ciphersuites: [SUITE],
    extensions: [],
    proposals: [],
    credentials: ["basic"],
  };
  const credential = { credentialType: "basic", identity } as const;
  return mls.generateKeyPackage(credential, capabilities, mls.defaultLifetime, [], cipherSuite);
}

async function add(state: mls.ClientState, guests: Guest[]): Promise<Added> {
  const extraProposals = guests.map((it): mls.Proposal => ({
    proposalType: "add",
    add: { keyPackage: it.publicPackage },
  }));
  const options = { extraProposals, wireAsPublicMessage: true };
  const { newState, welcome } = await mls.createCommit({ state, cipherSuite }, options);
  if (!welcome) throw new Error("there is no welcome");
  const message = mls.encodeMlsMessage({ welcome, wireformat: "mls_welcome", version: "mls10" });
  return { state: newState, welcome: { message, tree: encodeRatchetTree(newState.ratchetTree) } };
}

function join(who: Guest, { message, tree }: Added["welcome"]): Promise<mls.ClientState> {
  const decoded = mls.decodeMlsMessage(message, 0)?.[0];
  if (decoded?.wireformat !== "mls_welcome") throw new Error("that is no welcome");
  const { publicPackage, privatePackage } = who;
  const nodes = decodeRatchetTree(tree, 0)?.[0];
  return mls.joinGroup(
    decoded.welcome,
    publicPackage,
    privatePackage,
    mls.emptyPskIndex,
    cipherSuite,
    nodes,
  );
}

async function time<T>(samples: Samples, name: string, work: () => Promise<T>): Promise<T> {
  const start = performance.now();
  const result = await work();
  (samples[name] ??= []).push(performance.now() - start);
  return result;
}

function agree(members: mls.ClientState[]): void {
  if (new Set(members.map(authenticator)).size > 1)
    throw new Error("members differ in their epoch");
}

function authenticator(state: mls.ClientState): string {
  return state.keySchedule.epochAuthenticator.join();
}

function at<T>(list: T[], index: number): T {
  const item = list[index];
  if (item === undefined) throw new Error("there is no such member");
  return item;
}
