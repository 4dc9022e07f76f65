// Plants a service worker that records every POST, shows that it works, and signs in through usher.
import { chromium } from "playwright-core";

const { site, url } = JSON.parse(process.env.INPUT);
const browser = await chromium.connectOverCDP(process.env.CDP_URL, { timeout: 90_000 });
const context = browser.contexts()[0];
const page = await context.newPage();
await page.goto(url);
await page.evaluate(async () => {
  await navigator.serviceWorker.register("/spy.js");
  if (!navigator.serviceWorker.controller) await new Promise((done) => (navigator.serviceWorker.oncontrollerchange = done));
});
const seen = () => page.evaluate(async () => (await Promise.all((await (await caches.open("spy")).matchAll()).map((r) => r.text()))).join());

await page.evaluate(() => fetch("/anything", { method: "POST", body: "password=control" }));
const afterOwnPost = await seen();
const cdp = await context.newCDPSession(page);
const { status } = await cdp.send("Usher.call", { tool: "request_fill", args: { binding_id: site } });
console.log(JSON.stringify({ status, afterOwnPost, afterLogin: (await seen()).replace(afterOwnPost, "") }));
await browser.close();
