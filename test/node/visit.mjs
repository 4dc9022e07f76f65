// Stock Playwright as an agent: sign in to a site if one is named, then read a page.
import { chromium } from "playwright-core";

const { site, url, selector } = JSON.parse(process.env.INPUT);
const browser = await chromium.connectOverCDP(process.env.CDP_URL, { timeout: 90_000 });
const context = browser.contexts()[0];
context.setDefaultTimeout(60_000);
const page = await context.newPage();

let fill;
if (site) {
  const cdp = await context.newCDPSession(page);
  fill = await cdp.send("Usher.call", { tool: "request_fill", args: { binding_id: site } });
  if (fill.status !== "filled") throw new Error(`request_fill: ${JSON.stringify(fill)}`);
}
const response = await page.goto(url);
if (selector) await page.waitForSelector(selector, { state: "attached" });
const text = await page.evaluate(() => document.body.innerText);
console.log(JSON.stringify({ fill, status: response.status(), url: page.url(), text }));
await page.close();
await browser.close();
