/** The system's Chromium and Firefox, each with a profile on disk. Playwright cannot drive that Firefox. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import puppeteer, { type Browser } from "puppeteer-core";

export const BROWSERS = ["chromium", "firefox"] as const;
export type Name = (typeof BROWSERS)[number];

export function launch(
  name: Name,
  profile: string,
  extraPrefsFirefox: Record<string, boolean> = {},
): Promise<Browser> {
  const variable = name.toUpperCase();
  const args = [
    "--disable-gpu",
    "--disable-quic",
    "--no-proxy-server",
    "--disable-component-update",
  ];
  if (process.getuid?.() === 0) args.push("--no-sandbox");
  return puppeteer.launch({
    executablePath: process.env[variable] ?? assert.fail(`set ${variable} to its path`),
    userDataDir: profile,
    // nginx has a certificate of an authority that the test has made.
    acceptInsecureCerts: true,
    ...(name === "chromium"
      ? { args: [...args, "--ignore-certificate-errors"] }
      : {
          browser: "firefox",
          extraPrefsFirefox: { "network.proxy.type": 0, ...extraPrefsFirefox },
          // Without this, Firefox ignores the setting that keeps it from fetching its own.
          env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" },
        }),
  });
}

/** Kills the processes of all tabs of the browser that has this profile, and leaves the browser. */
export async function killTabs(profile: string): Promise<void> {
  const listing = execFileSync("ps", ["-eww", "-o", "pid=,ppid=,args="], { encoding: "utf8" });
  const processes = Array.from(listing.matchAll(/^ *(\d+) +(\d+) (.*)$/gm));
  const within = (pid: string | undefined): boolean => {
    const [, , parent, command] = processes.find((it) => it[1] === pid) ?? [];
    return command !== undefined && (command.includes(profile) || within(parent));
  };
  const tabs = processes.filter(([line, pid]) => /--type=renderer| tab$/.test(line) && within(pid));
  assert.notEqual(tabs.length, 0, "no tab's process was found");
  for (const [, pid] of tabs) process.kill(Number(pid), "SIGKILL");
  // Until the browser has noticed, it would give a new tab one of these processes.
  while (tabs.some(([, pid]) => existsSync(`/proc/${String(pid)}`))) await sleep(50);
}
