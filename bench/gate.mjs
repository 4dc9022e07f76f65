// A bare WebSocket client and Playwright, on the CDP URL that is the input.
import assert from "node:assert/strict";
import { once } from "node:events";
import { chromium } from "playwright-core";
import WebSocket from "ws";
import { serve, timed } from "./serve.mjs";

const url = JSON.parse(process.env.INPUT);
const socket = new WebSocket(url, { perMessageDeflate: false, maxPayload: 64 << 20 });
await once(socket, "open");

let lastID = 0;
let waiting;
socket.on("message", (data) => {
  const message = JSON.parse(data);
  if (message.id) waiting(message.result);
});
const send = (method, params, sessionId) =>
  new Promise((resolve) => {
    waiting = resolve;
    socket.send(JSON.stringify({ id: ++lastID, method, params, sessionId }));
  });

const { browserContextId } = await send("Target.createBrowserContext", { disposeOnDetach: true });
const { targetId } = await send("Target.createTarget", { url: "about:blank", browserContextId });
const { sessionId } = await send("Target.attachToTarget", { targetId, flatten: true });
const evaluate = async (expression) => (await send("Runtime.evaluate", { expression }, sessionId)).result.value;

// Playwright connects last, since it would attach to the other client's page.
let browser, page;

await serve({
  roundTrip: () => timed(async () => assert.equal(await evaluate("1 + 1"), 2)),
  largeReply: () => timed(async () => assert.equal((await evaluate("'x'.repeat(1e7)")).length, 1e7)),
  async click() {
    browser ??= await chromium.connectOverCDP(url);
    page ??= await (await browser.newContext()).newPage();
    await page.setContent(`<button onclick="this.textContent = 'Clicked'">Press</button>`);
    const took = await timed(() => page.click("button"));
    assert.equal(await page.textContent("button"), "Clicked");
    return took;
  },
});
await browser?.close();
socket.close();
