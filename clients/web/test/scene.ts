/** For each test, a relay of its own, alice's daemon with her page, and bob on the command line. */

import assert from "node:assert/strict";
import type { ChildProcess } from "node:child_process";
import { after, afterEach } from "node:test";

import type { BrowserContextOptions, Locator, Page } from "playwright-core";

import { Realm, freePort, until } from "./realm.js";
import { Stage, program, stop } from "./stage.js";

const stage = await Stage.open();
after(() => stage.close());
afterEach(() => assert.deepEqual(stage.problems.splice(0), []));

interface Options {
  /** Seconds for which alice's daemon waits for a silent relay. By default no test outlasts them. */
  timeout?: number;
  /** For `sheaf-relay serve`. */
  relay?: string[];
}

export class Scene {
  readonly realm = new Realm();
  readonly #pages: Page[] = [];
  #args: string[] = [];
  #daemon?: ChildProcess;

  /** Alice and bob start in her group "Team". */
  static async open(
    t: { after: typeof after },
    { timeout = 600, relay = [] }: Options = {},
  ): Promise<Scene> {
    const scene = new Scene();
    const { realm } = scene;
    t.after(async () => {
      await Promise.all(scene.#pages.map((it) => it.context().close()));
      await realm.close();
    });
    await realm.open(relay);
    await Promise.all(["alice", "bob"].map((it) => scene.register(it)));
    await realm.sheaf("alice", "group", "create", "Team", "bob");
    await realm.sheaf("bob", "sync");
    const web = `127.0.0.1:${await freePort()}`;
    scene.#args = ["--home", realm.path("alice"), "--web", web, "--timeout", String(timeout)];
    await scene.startDaemon();
    return scene;
  }

  async register(name: string): Promise<void> {
    await this.realm.sheaf(name, "init", name, this.realm.invite);
  }

  /** Each run has a token of its own. */
  async startDaemon(): Promise<void> {
    const { child, line } = this.realm.run(program("sheafd"), this.#args);
    this.#daemon = child;
    await line(/^web chat/);
  }

  async stopDaemon(): Promise<void> {
    await stop(this.#daemon ?? assert.fail());
  }

  async link(home = "alice"): Promise<string> {
    const [printed] = await this.realm.sheaf(home, "web");
    return String(printed?.url);
  }

  /** Opens alice's page, and waits for the conversation that it shows. */
  async visit(options?: BrowserContextOptions): Promise<Page> {
    const page = await this.#visit("alice", options);
    await composer(page).waitFor();
    return page;
  }

  /** Starts a daemon for another home, and opens its page. */
  async visitAs(home: string, options?: BrowserContextOptions): Promise<Page> {
    const args = ["--home", this.realm.path(home), "--web", "127.0.0.1:0"];
    await this.realm.run(program("sheafd"), args).line(/^web chat/);
    return this.#visit(home, options);
  }

  async #visit(home: string, options?: BrowserContextOptions): Promise<Page> {
    const page = await stage.visit(await this.link(home), options);
    this.#pages.push(page);
    return page;
  }

  /** Sends a message from the command line, and gives its id. */
  async send(home: string, group: string, text: string): Promise<string> {
    const [sent] = await this.realm.sheaf(home, "send", group, text);
    return String(sent?.id);
  }

  /** Waits until a home's history of a conversation is exactly this. */
  arrived(home: string, group: string, texts: string[]): Promise<void> {
    return until(async () => assert.deepEqual(await this.realm.texts(home, group), texts));
  }
}

export function composer(page: Page): Locator {
  return page.getByLabel("Message", { exact: true });
}

/** The rows in the list of conversations that have this text. */
export function listed(page: Page, text: string): Locator {
  return page.locator(".conversation", { hasText: text });
}

export async function isOpen(page: Page, title: string): Promise<void> {
  await page.locator(".chat").getByRole("heading", { name: title, exact: true }).waitFor();
}

export async function choose(page: Page, title: string): Promise<void> {
  await page.locator(".conversation .title").getByText(title, { exact: true }).click();
  await isOpen(page, title);
}

export function message(page: Page, text: string): Locator {
  return page.locator(".message", { has: page.locator(".text").getByText(text, { exact: true }) });
}

export function numbered(count: number): string[] {
  return Array.from({ length: count }, (_, it) => `line ${String(it)}`);
}

/** Sends messages faster than the daemon can answer the first. */
export async function burst(page: Page, texts: string[]): Promise<void> {
  await composer(page).evaluate((field: HTMLTextAreaElement, texts) => {
    for (const text of texts) {
      field.value = text;
      field.dispatchEvent(new Event("input"));
      field.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
    }
  }, texts);
}

/** All that the page keeps in the browser. */
export function kept(page: Page): Promise<string> {
  return page.evaluate(() => JSON.stringify([sessionStorage, localStorage, history.state]));
}
