// The portal in a real browser: how far its live view is behind a tab, and how long its long pages take.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";
import { launch } from "../test/node/launch.mjs";
import { serve } from "./serve.mjs";

const { portal, passphrase } = JSON.parse(process.env.INPUT);
const browser = await launch();
const page = await browser.newPage();
await page.goto(portal);
await page.getByLabel("Passphrase", { exact: true }).fill(passphrase);
await page.keyboard.press("Enter");
await page.getByRole("navigation").waitFor();

/** Times a link, from the click until the page with that heading is laid out. */
async function follow(href, heading) {
  await page.goto(`${portal}/mailbox`);
  await page.getByText("IMAP server").waitFor();
  const [took, shown] = await page.evaluate(async (href) => {
    const main = document.querySelector("main");
    const link = Object.assign(main.appendChild(document.createElement("a")), { href });
    const start = performance.now();
    link.click();
    await new Promise((resolve) => new MutationObserver(resolve).observe(main, { childList: true }));
    main.getBoundingClientRect();
    return [performance.now() - start, main.querySelector("h1").textContent];
  }, href);
  assert.equal(shown, heading);
  return took;
}

let agent, tab;
let red = false;

await serve({
  /** From a change in an agent's tab to the frame of the portal that shows it. Both read this machine's clock. */
  async liveView(cdp) {
    if (!tab) {
      agent = await chromium.connectOverCDP(cdp);
      tab = await agent.contexts()[0].newPage();
      await tab.setContent(`<title>Watched</title><body style="background: blue"><p>${"Some words to draw. ".repeat(400)}`);
      await page.goto(`${portal}/agents/bot`);
      await page.getByRole("link", { name: "Watched" }).click();
      await page.locator(".showing").waitFor();
    }
    red = !red;
    const shown = page.evaluate(async (red) => {
      const pixels = document.querySelector("canvas").getContext("2d");
      do await new Promise(requestAnimationFrame);
      while (pixels.getImageData(2, 2, 1, 1).data[0] > 128 !== red);
      return Date.now();
    }, red);
    const changed = await tab.evaluate((red) => {
      document.body.style.background = red ? "red" : "blue";
      return Date.now();
    }, red);
    return (await shown) - changed;
  },

  async audit({ query, rows }) {
    const took = await follow(`/audit?${query}`, "Audit");
    assert.equal(await page.locator("main tbody tr").count(), rows);
    return took;
  },

  async sites() {
    const took = await follow("/sites", "Sites");
    await page.getByRole("link", { name: "s0", exact: true }).waitFor();
    return took;
  },
});
await agent?.close();
await browser.close();
