// A real relay and real daemons, for one test.

import assert from "node:assert/strict";
import { type ChildProcess, execFileSync, spawn, type SpawnOptions } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { test, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import {
  type Client,
  type Event,
  open,
  type OpenOptions,
  Reason,
  RefusedError,
} from "sheaf-client";

const BIN = resolve(process.env.SHEAF_BIN ?? "../../target/debug");
const DEADLINE_MS = 90_000;
process.env.PATH = [BIN, process.env.PATH].join(delimiter);
process.env.SHEAF_RELAY_LOG_LEVEL ??= "error";
delete process.env.SHEAF_PASSPHRASE;
process.env.SHEAF_KEYRING = "off";

export interface Running {
  child: ChildProcess;
  /** The next line of its output; nothing once that has ended. */
  line: () => Promise<string | undefined>;
}

export class World {
  readonly folder = mkdtempSync(join(tmpdir(), "sheaf-ts-"));
  invite = "";
  #relay?: ChildProcess;
  readonly #children: ChildProcess[] = [];
  readonly #clients: Client[] = [];

  path(...parts: string[]): string {
    return join(this.folder, ...parts);
  }

  run(program: string, args: string[], options: SpawnOptions = {}): Running {
    const child = spawn(program, args, { ...options, stdio: ["pipe", "pipe", "inherit"] });
    this.#children.push(child);
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    return { child, line: async () => (await lines.next()).value as string | undefined };
  }

  async startRelay(folder = "relay", settings: NodeJS.ProcessEnv = {}): Promise<void> {
    const data = ["--data", this.path(folder)];
    const env = { ...process.env, ...settings };
    const { child, line } = this.run("sheaf-relay", ["serve", "--listen", "127.0.0.1:0", ...data], {
      env,
    });
    this.#relay = child;
    assert.match((await line()) ?? "", /^listening on /);
    this.invite = execFileSync("sheaf-relay", ["invite", "--uses", "9", ...data]).toString();
  }

  signalRelay(signal: NodeJS.Signals): void {
    assert.ok(this.#relay?.kill(signal));
  }

  /** Starts a daemon that no client owns. */
  async daemon(home: string, ...args: string[]): Promise<Running> {
    const running = this.run("sheafd", [
      "--home",
      this.path(home),
      "--until-stdin-closes",
      ...args,
    ]);
    assert.match((await running.line()) ?? "", /^listening on /);
    return running;
  }

  /** Opens a home, through a script that notes the daemon's process id. */
  open(home: string, options: OpenOptions = {}): Promise<Client> {
    const sheafd = this.path("noting-sheafd");
    if (!existsSync(sheafd)) {
      writeFileSync(sheafd, '#!/bin/sh\necho $$ > "$2.pid"\nexec sheafd "$@"\n', { mode: 0o700 });
    }
    return this.own(open(this.path(home), { sheafd, ...options }));
  }

  user(name: string, options: OpenOptions = {}): Promise<Client> {
    return this.open(name, { name, invite: this.invite, ...options });
  }

  /** Alice and Bob, in a group that Alice has founded and Bob has accepted. */
  async pair(options: OpenOptions = {}): Promise<{ alice: Client; bob: Client; group: string }> {
    const [alice, bob] = await Promise.all([this.user("alice", options), this.user("bob")]);
    const { group } = await alice.groups.create("Climbing", ["bob"]);
    await bob.sync();
    await bob.groups.accept(group);
    return { alice, bob, group };
  }

  /** Signals the daemon that a client last started for `home`. */
  signal(home: string, signal: NodeJS.Signals): void {
    process.kill(this.pid(home), signal);
  }

  pid(home: string): number {
    const pid = Number(readFileSync(this.path(`${home}.pid`), "utf8"));
    assert.ok(pid > 0);
    return pid;
  }

  async own(opening: Promise<Client>): Promise<Client> {
    const client = await opening;
    this.#clients.push(client);
    return client;
  }

  async close(): Promise<void> {
    await Promise.all(this.#children.map((child) => stop(child, "SIGKILL")));
    await Promise.all(this.#clients.map((client) => client.close()));
    rmSync(this.folder, { recursive: true, maxRetries: 10 });
  }
}

/** A test with a relay of its own. */
export function scenario(
  name: string,
  body: (world: World, t: TestContext) => Promise<void>,
): void {
  const missing = ["sheafd", "sheaf-relay"].find((program) => !existsSync(join(BIN, program)));
  const problem = missing && `${missing} is not in ${BIN}: build it, or set SHEAF_BIN`;
  test(name, { skip: process.env.CI ? false : problem, timeout: DEADLINE_MS }, async (t) => {
    assert.ok(!problem, problem);
    const world = new World();
    t.after(() => world.close());
    await world.startRelay();
    await body(world, t);
  });
}

export async function stop(child: ChildProcess, signal: NodeJS.Signals): Promise<void> {
  if (child.kill(signal)) await once(child, "exit");
}

export async function until(condition: () => boolean | Promise<boolean>): Promise<void> {
  const signal = AbortSignal.timeout(DEADLINE_MS);
  while (!(await condition())) await sleep(20, undefined, { signal });
}

type Kind<C> = Extract<Event["kind"], { case: C }>["value"];

/** Reads on to the next event of one kind. */
export async function next<C extends Event["kind"]["case"]>(
  events: AsyncIterator<Event, void>,
  wanted: C,
): Promise<Kind<C>> {
  for (;;) {
    const { value } = await events.next();
    assert.ok(value, `the events ended before ${String(wanted)}`);
    if (value.kind.case === wanted) return value.kind.value as Kind<C>;
  }
}

export async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

/** A group's texts, newest first, after catching up. */
export async function texts(client: Client, group: string): Promise<string[]> {
  await client.sync();
  return (await all(client.messages.history(group))).map((message) => message.text);
}

/** What `call` throws, which must be of this class. */
export async function thrown<E>(
  call: Promise<unknown>,
  type: new (...args: never[]) => E,
): Promise<E> {
  const error = await call.then(
    () => assert.fail(`expected ${type.name}`),
    (caught: unknown) => caught,
  );
  if (error instanceof type) return error;
  throw error;
}

export async function refused(call: Promise<unknown>, reason: Reason): Promise<RefusedError> {
  const error = await thrown(call, RefusedError);
  assert.equal(Reason[error.reason], Reason[reason], error.message);
  return error;
}
