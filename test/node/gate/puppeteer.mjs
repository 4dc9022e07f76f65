import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import puppeteer from "puppeteer-core";
import { feature, files, input, next, patience, report, url } from "./features.mjs";

const { play } = input;
const connect = (to = url) => puppeteer.connect({ browserWSEndpoint: to });
const text = (page, selector) => page.$eval(selector, (el) => el.value || el.textContent);

const browser = await connect();
const page = await browser.newPage();
page.setDefaultTimeout(patience);
await page.goto(play);

await feature("click, type and evaluate", async () => {
  await page.click("#count");
  await page.type("#text", "hello");
  assert.deepEqual([await text(page, "#count"), await text(page, "::-p-aria(Text)")], ["Clicked", "hello"]);
});

await feature("popups", async () => {
  for (const opener of ["#popup", "#open"]) {
    const [popup] = await Promise.all([next(page, "popup"), page.click(opener)]);
    await popup.waitForSelector("button");
    assert.equal(await popup.title(), "Frame");
    await popup.close();
  }
});

await feature("workers", async () => {
  const [worker] = await Promise.all([next(page, "workercreated"), page.evaluate(() => void (window.worker = new Worker("worker.js")))]);
  assert.equal(await worker.evaluate(() => self.constructor.name), "DedicatedWorkerGlobalScope");
  await page.evaluate(() => navigator.serviceWorker.register("service.js").then(() => navigator.serviceWorker.ready));
  const service = await browser.waitForTarget((target) => target.type() === "service_worker");
  assert.equal(await (await service.worker()).evaluate(() => self.answer), 43);
  await page.evaluate(async () => (await navigator.serviceWorker.ready).unregister());
});

await feature("dialogs", async () => {
  page.once("dialog", (dialog) => dialog.accept(`${dialog.message()} Ada`));
  assert.equal(await page.evaluate(() => prompt("Name?")), "Name? Ada");
});

await feature("screenshots and PDF", async () => {
  assert.equal(Buffer.from(await page.screenshot()).toString("latin1", 1, 4), "PNG");
  assert.equal(Buffer.from(await page.pdf()).toString("latin1", 0, 4), "%PDF");
});

await feature("routing and response bodies", async () => {
  const get = (path) => page.evaluate((path) => fetch(path).then((r) => r.text(), String), path);
  const [response] = await Promise.all([page.waitForResponse(`${play}data`), get("data")]);
  assert.deepEqual(await response.json(), { from: "the site" });
  await get("cookies");
  const route = (r) => (r.url().endsWith("data") ? r.respond({ body: "routed" }) : r.continue({ headers: { ...r.headers(), "x-extra": "1" } }));
  await page.setRequestInterception(true);
  page.on("request", route);
  assert.deepEqual([await get("data"), await get("echo")], ["routed", "GET 1"]);
  assert.match(await get("names"), /shut/);
  await page.setRequestInterception(false);
  page.off("request", route);
});

await feature("exposeFunction", async () => {
  await page.exposeFunction("double", (n) => 2 * n);
  assert.equal(await page.evaluate(() => window.double(21)), 42);
});

await feature("uploads", async () => {
  const { path } = await (await files("sent.txt", { method: "PUT", body: "By PUT" })).json();
  const [chooser] = await Promise.all([page.waitForFileChooser(), page.click("#file")]);
  await chooser.accept([path]);
  assert.equal(await page.$eval("#file", (el) => el.files[0].text()), "By PUT");
  await assert.rejects((await page.$("#file")).uploadFile("package.json"), /not in this agent's folder/);
});

await feature("cross-site frames", async () => {
  await page.goto(`${play}framed`);
  const frame = await page.waitForFrame((frame) => frame.url().includes("other.localhost"));
  await frame.$eval("button", (button) => button.click());
  assert.equal(await text(frame, "button"), "other.localhost");
  await page.goto(play);
});

await feature("a new context: emulation, permissions, cookies and downloads", async () => {
  const other = await browser.createBrowserContext();
  await other.overridePermissions(new URL(play).origin, ["geolocation"]);
  await other.setCookie({ name: "added", value: "1", domain: "127.0.0.1" });
  const page = await other.newPage();
  await page.emulate({ viewport: { width: 500, height: 400 }, userAgent: "Test/1" });
  await page.emulateTimezone("Asia/Tokyo");
  await page.setGeolocation({ latitude: 12, longitude: 34 });
  await page.goto(play);
  const seen = await page.evaluate(async () => [
    innerWidth, Intl.DateTimeFormat().resolvedOptions().timeZone, navigator.userAgent, document.cookie,
    (await new Promise((resolve, reject) => navigator.geolocation.getCurrentPosition(resolve, reject))).coords.latitude,
  ]);
  assert.deepEqual(seen, [500, "Asia/Tokyo", "Test/1", "added=1", 12]);
  await page.evaluate(() => fetch("cookies"));
  assert.deepEqual((await other.cookies()).map((c) => c.name).sort(), ["added", "open"]);

  const session = await browser.target().createCDPSession();
  const downloadPath = join(input.files, "reports");
  await session.send("Browser.setDownloadBehavior", { behavior: "allow", downloadPath, browserContextId: other.id, eventsEnabled: true });
  const done = new Promise((resolve) => session.on("Browser.downloadProgress", (e) => e.state === "completed" && resolve(e)));
  await page.click("#download");
  assert.equal((await done).filePath, join(input.files, "report.txt"));
  assert.equal(readFileSync(join(downloadPath, "report.txt"), "utf8"), "Downloaded text");
  assert.equal(await (await files("report.txt")).text(), "Downloaded text");
  await other.close();
});

await feature("a refusal says why, and the client goes on", async () => {
  await assert.rejects(page.goto("chrome://version"), /only http, https/);
  await assert.rejects(page.tracing.start(), /every agent's pages/);
  assert.equal(await page.title(), "Playground");
});

await feature("Usher.call, and a site in the URL", async () => {
  const signedIn = await connect(`${url}?site=app`);
  assert.equal((await (await signedIn.newPage()).goto(input.home)).url(), input.home);
  await signedIn.close();
  assert.notEqual((await page.goto(input.home)).url(), input.home);
  const fill = await (await page.createCDPSession()).send("Usher.call", { tool: "request_fill", args: { binding_id: "app" } });
  assert.equal(fill.status, "filled");
  assert.equal((await page.goto(input.home)).url(), input.home);
});

await feature("closing the browser ends only that connection", async () => {
  const second = await connect();
  await second.createBrowserContext();
  await second.close();
  await page.goto(play);
  const third = await connect();
  assert.equal(third.browserContexts().length, 1);
  await third.disconnect();
});

await feature("a client that returns finds its tabs, though one is stuck", async () => {
  await page.type("#text", "still here");
  const spinning = await browser.newPage();
  await spinning.goto("data:text/html,<title>Spinning</title>");
  spinning.evaluate(() => { for (console.log("stuck"); ; ); }).catch(() => {});
  await next(spinning, "console");
  await browser.disconnect();
  const again = await connect();
  const found = await (await again.waitForTarget((target) => target.url() === play)).page();
  assert.match(await text(found, "#text"), /still here/);
  assert.equal((await again.pages()).length, 1);
  await again.disconnect();
});

report();
