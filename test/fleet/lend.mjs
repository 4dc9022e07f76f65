// A person's Chromium with the extension loaded, able to reach only loopback, and a master's calls.
import { EventEmitter } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { chromium } from "playwright-core";
import { contained } from "../node/launch.mjs";

export const PATIENCE = 90_000;

export async function lend(extension, home = mkdtempSync(join(tmpdir(), "lent-"))) {
  const downloads = join(home, "downloads");
  mkdirSync(join(home, "Default"), { recursive: true });
  writeFileSync(join(home, "Default", "Preferences"), JSON.stringify({ download: { default_directory: downloads } }));
  const context = await chromium.launchPersistentContext(home, {
    executablePath: process.env.CHROME,
    ignoreDefaultArgs: ["--disable-extensions"],
    args: [...contained, `--load-extension=${extension}`],
    viewport: null,
  });
  context.setDefaultTimeout(PATIENCE);
  const worker = context.serviceWorkers()[0] ?? (await context.waitForEvent("serviceworker"));
  // Playwright would rename every download.
  const cdp = await context.newCDPSession(context.pages()[0]);
  await cdp.send("Browser.setDownloadBehavior", { behavior: "default" });
  const open = async (url) => {
    const page = await context.newPage();
    await page.goto(url);
    return page;
  };
  return {
    context, downloads, home, open,
    popup: () => open(new URL("/ui/popup.html", worker.url()).href),
    /** Stops the service worker, as Chrome does when it is idle. */
    async stopWorker() {
      await cdp.send("ServiceWorker.enable");
      await cdp.send("ServiceWorker.stopAllWorkers");
    },
    async close() {
      await context.close();
      rmSync(home, { recursive: true, force: true });
    },
  };
}

export function master(url, token, to) {
  const api = async (path, body) => {
    const response = await fetch(`${url}/api/${path}`, { method: body ? "POST" : "GET", headers: { Authorization: `Bearer ${token}` }, body: JSON.stringify(body) });
    return response.json();
  };
  const submit = async (instructions) => (await api("task", { instructions, to })).task_id;
  const result = (id) => api(`task-result/${encodeURIComponent(id)}?wait=${PATIENCE / 1000}`);
  return { api, submit, result, run: async (instructions) => result(await submit(instructions)) };
}

/** Waits for something that has no event to wait on, and returns it. */
export async function eventually(check) {
  for (const end = Date.now() + PATIENCE; Date.now() < end; await delay(20)) {
    const value = await check();
    if (value) return value;
  }
  throw new Error(`never true: ${check}`);
}

export async function listen(server) {
  server.listen(0, "127.0.0.1");
  await EventEmitter.once(server, "listening");
  server.unref();
  return server.address().port;
}
