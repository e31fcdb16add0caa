/** Sheaf's programs and a browser. */

import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";

import {
  type Browser,
  type BrowserContextOptions,
  type Locator,
  type Page,
  chromium,
} from "playwright-core";

export const DESKTOP = { width: 1200, height: 760 };
export const PHONE = { width: 375, height: 720 };
const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 120_000);

process.env.SHEAF_KEYRING = "off";

export function program(name: string): string {
  return resolve(process.env.SHEAF_BIN ?? "../../target/debug", name);
}

export class Stage {
  /** Uncaught errors and breaches of the content security policy, on any page. */
  readonly problems: string[] = [];
  readonly #children = new Set<ChildProcess>();

  private constructor(readonly browser: Browser) {}

  static async open(): Promise<Stage> {
    const browser = await chromium.launch({
      executablePath: process.env.CHROMIUM ?? assert.fail("set CHROMIUM to the browser's path"),
      args: ["--disable-gpu", "--disable-quic", "--no-proxy-server"],
    });
    return new Stage(browser);
  }

  /** Starts a program, and gives the first URL that it prints. */
  async start(
    name: string,
    args: string[],
    env: NodeJS.ProcessEnv = {},
  ): Promise<{ child: ChildProcess; url: string }> {
    const child = spawn(program(name), args, {
      env: { ...process.env, ...env },
      stdio: ["ignore", "pipe", "inherit"],
    });
    this.#children.add(child);
    child.on("exit", () => this.#children.delete(child));
    for await (const line of createInterface(child.stdout)) {
      const url = /http:\S+|127\.0\.0\.1:\d+/.exec(line)?.[0];
      if (url !== undefined) return { child, url };
    }
    throw new Error(`${name} printed no address`);
  }

  async visit(url: string, options: BrowserContextOptions = {}): Promise<Page> {
    const context = await this.browser.newContext({
      viewport: DESKTOP,
      locale: "en-GB",
      ...options,
    });
    context.setDefaultTimeout(PATIENCE_MS);
    context.on("weberror", (it) => this.problems.push(it.error().message));
    context.on("console", (it) => {
      if (/Content Security|Trusted/i.test(it.text())) this.problems.push(it.text());
    });
    const bundle = process.env.BUNDLE;
    if (bundle) {
      await context.route(/\/app\.(js|css)$/, (route) =>
        route.fulfill({ path: join(bundle, new URL(route.request().url()).pathname) }),
      );
    }
    const page = await context.newPage();
    await page.goto(url);
    return page;
  }

  async close(): Promise<void> {
    await this.browser.close();
    await Promise.all([...this.#children].map(stop));
  }
}

export async function stop(child: ChildProcess): Promise<number | null> {
  child.kill("SIGINT");
  await once(child, "exit");
  return child.exitCode;
}

export async function press(within: Page | Locator, name: string): Promise<void> {
  await within.getByRole("button", { name, exact: true }).click();
}

/** By their fields' labels. */
export type Answers = Record<string, string | boolean>;

/** Presses a button, and fills in and sends the form that it opens. */
export async function submit(page: Page, button: string, fields: Answers = {}): Promise<void> {
  await press(page, button);
  await answer(page, fields);
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

/** Fills in the open dialog's fields of any kind, and sends its form. */
export async function answer(page: Page, fields: Answers = {}): Promise<void> {
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(fields)) {
    const field = dialog.locator("form").getByLabel(label);
    const type = await field.evaluate((it: HTMLInputElement) => it.type);
    if (typeof value === "boolean") await field.setChecked(value);
    else if (type === "select-one") await field.selectOption({ label: value });
    else if (type === "file") await field.setInputFiles(value);
    else await field.fill(value);
  }
  await dialog.locator("form > button:last-child").click();
}

export async function say(page: Page, text: string): Promise<void> {
  await page.getByLabel("Message").fill(text);
  await page.getByLabel("Message").press("Enter");
}

/** Waits for a message with exactly this text. */
export async function hear(page: Page, text: string | RegExp): Promise<void> {
  await page.locator(".message .text").getByText(text, { exact: true }).waitFor();
}

export function texts(page: Page): Promise<string[]> {
  return page.locator(".message .text").allTextContents();
}

/** Saves a picture if SCREENSHOTS names a folder. */
export async function shoot(page: Page, name: string): Promise<void> {
  const folder = process.env.SCREENSHOTS;
  if (folder !== undefined) await page.screenshot({ path: join(folder, `${name}.png`) });
}
