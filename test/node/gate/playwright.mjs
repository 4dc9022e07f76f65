import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { feature, files, input, next, patience, report, url } from "./features.mjs";

const { play } = input;
const scratch = mkdtempSync(join(tmpdir(), "client"));
const connect = (to = url, options) => chromium.connectOverCDP(to, { timeout: patience, ...options });
const overHTTP = url.replace("ws:", "http:");

const browser = await connect();
const context = browser.contexts()[0];
context.setDefaultTimeout(patience);
const page = await context.newPage();
await page.goto(play);

await feature("click, type and evaluate", async () => {
  await page.click("#count");
  await page.fill("#text", "hello");
  await page.press("#text", "Control+a");
  await page.keyboard.type("é!");
  assert.deepEqual([await page.textContent("#count"), await page.inputValue("#text")], ["Clicked", "é!"]);
  assert.equal(await page.evaluate((text) => text, "lone \ud800"), "lone \ud800");
  assert.equal((await page.evaluate((text) => text + text, "x".repeat(3 << 20))).length, 6 << 20);
  await page.dragAndDrop("#drag", "#drop");
  assert.equal(await page.textContent("#drop"), "Dragged");
});

await feature("popups start under the client's scripts and routes", async () => {
  await context.addInitScript(() => (window.early = true));
  await context.route("**/frame", (route) => route.fulfill({ contentType: "text/html", body: "<script>document.title = `Routed ${early}`</script>" }));
  for (const opener of ["#open", "#popup", "#popup", "#popup"]) {
    const [popup] = await Promise.all([context.waitForEvent("page"), page.click(opener)]);
    await popup.waitForURL("**/frame");
    assert.equal(await popup.title(), "Routed true");
    await popup.close();
  }
});
await context.unrouteAll();

await feature("workers", async () => {
  const [worker] = await Promise.all([page.waitForEvent("worker"), page.evaluate(() => void (window.worker = new Worker("worker.js")))]);
  assert.equal(await worker.evaluate(() => self.constructor.name), "DedicatedWorkerGlobalScope");
  const [service] = await Promise.all([
    context.waitForEvent("serviceworker"),
    page.evaluate(() => navigator.serviceWorker.register("service.js").then(() => navigator.serviceWorker.ready)),
  ]);
  assert.equal(await service.evaluate(() => self.answer), 43);
  const shared = () => new SharedWorker("data:text/javascript,onconnect = (e) => e.ports[0].postMessage(44)").port;
  assert.equal(await page.evaluate(`new Promise((resolve) => ((${shared})().onmessage = (e) => resolve(e.data)))`), 44);
  await page.evaluate(async () => (await navigator.serviceWorker.ready).unregister());
});

await feature("dialogs", async () => {
  page.once("dialog", (dialog) => dialog.accept(`${dialog.message()} Ada`));
  assert.equal(await page.evaluate(() => prompt("Name?")), "Name? Ada");
});

await feature("screenshots and PDF", async () => {
  assert.equal((await page.screenshot({ fullPage: true })).toString("latin1", 1, 4), "PNG");
  assert.equal((await page.pdf()).toString("latin1", 0, 4), "%PDF");
});

await feature("routing and response bodies", async () => {
  const get = (path) => page.evaluate((path) => fetch(path).then((r) => r.text(), String), path);
  const [response] = await Promise.all([page.waitForResponse("**/data"), get("data")]);
  assert.deepEqual(await response.json(), { from: "the site" });
  await get("cookies");
  await page.route("**/data", (route) => route.abort());
  await page.route(/echo|names/, async (route) => route.continue({ method: "PUT", headers: { ...(await route.request().allHeaders()), "x-extra": "1" } }));
  assert.match(await get("data"), /Failed to fetch/);
  assert.equal(await get("echo"), "PUT 1");
  assert.match(await get("names"), /shut/, "a routed request keeps the cookies that the client cannot see");
  await page.unrouteAll();
});

await feature("exposeFunction", async () => {
  await page.exposeFunction("double", (n) => 2 * n);
  assert.equal(await page.evaluate(() => window.double(21)), 42);
});

await feature("uploads", async () => {
  const chosen = (page) => page.evaluate(async () => [file.files[0].name, await file.files[0].text()]); // eslint-disable-line no-undef
  writeFileSync(join(scratch, "mine.txt"), "From the client");
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), page.click("#file")]);
  await chooser.setFiles(join(scratch, "mine.txt"));
  assert.deepEqual(await chosen(page), ["mine.txt", "From the client"]);

  const { path } = await (await files("sent é.txt", { method: "PUT", body: "By PUT" })).json();
  const local = await connect(url, { isLocal: true });
  const same = local.contexts()[0].pages()[0];
  await same.setInputFiles("#file", path);
  assert.deepEqual(await chosen(same), ["sent é.txt", "By PUT"]);
  await local.close();
});

await feature("downloads", async () => {
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("#download")]);
  await download.saveAs(join(scratch, download.suggestedFilename()));
  assert.equal(readFileSync(join(scratch, "report.txt"), "utf8"), "Downloaded text");
  assert.equal(await (await files("report.txt")).text(), "Downloaded text");
});

await feature("frames, and downloads from them", async () => {
  await page.goto(`${play}framed`);
  const cross = page.frameLocator("#cross");
  await cross.locator("button").click();
  assert.equal(await cross.locator("button").textContent(), "other.localhost");
  for (const frame of [cross, page.frameLocator("#same")]) {
    const [download] = await Promise.all([page.waitForEvent("download"), frame.locator("a").click()]);
    assert.equal(readFileSync(await download.path(), "utf8"), "Downloaded text");
  }
  await page.goto(play);
});

await feature("a new context: emulation, permissions, cookies, storageState and traces", async () => {
  const other = await browser.newContext({
    viewport: { width: 500, height: 400 }, locale: "de-DE", timezoneId: "Asia/Tokyo", colorScheme: "dark", userAgent: "Test/1", hasTouch: true,
    geolocation: { latitude: 12, longitude: 34 }, permissions: ["geolocation"], extraHTTPHeaders: { "X-Extra": "2" },
    storageState: { cookies: [], origins: [{ origin: new URL(play).origin, localStorage: [{ name: "kept", value: "yes" }] }] },
  });
  await other.tracing.start({ screenshots: true, snapshots: true });
  await other.addCookies([{ name: "added", value: "1", url: play }]);
  const page = await other.newPage();
  await page.goto(play);
  const seen = await page.evaluate(async () => [
    innerWidth, navigator.language, Intl.DateTimeFormat().resolvedOptions().timeZone, matchMedia("(prefers-color-scheme: dark)").matches,
    navigator.userAgent, (await new Promise((resolve, reject) => navigator.geolocation.getCurrentPosition(resolve, reject))).coords.latitude,
    await (await fetch("echo")).text(), document.cookie, localStorage.kept,
  ]);
  assert.deepEqual(seen, [500, "de-DE", "Asia/Tokyo", true, "Test/1", 12, "GET 2", "added=1", "yes"]);
  await page.goto(`${play}cookies`);
  const state = await other.storageState();
  assert.deepEqual([state.cookies.map((c) => c.name).sort(), state.origins[0].localStorage], [["added", "open"], [{ name: "kept", value: "yes" }]]);
  const restored = await browser.newContext({ storageState: state });
  assert.equal(await (await (await restored.newPage()).goto(`${play}names`)).text().then((names) => names.split(" ").sort().join("")), "addedopen");
  await restored.close();
  await other.addCookies([{ name: "open", value: "replaced", url: new URL(play).origin }]);
  await other.clearCookies({ name: "added" });
  assert.equal(await page.evaluate(() => document.cookie), "open=replaced");
  await other.clearCookies();
  assert.deepEqual(await other.cookies(), []);
  await other.tracing.stop({ path: join(scratch, "trace.zip") });
  assert.match(readFileSync(join(scratch, "trace.zip"), "latin1"), /trace\.network/);
  await other.close();
  assert.ok((await context.cookies()).some((c) => c.name === "open"), "the default context has its own cookies");
});

await feature("a refusal says why, and the client goes on", async () => {
  await assert.rejects(page.goto(`file://${scratch}`), /only http, https/);
  await assert.rejects(page.goto(`https://closed.localhost:${new URL(play).port}/`), /usher agent allow/);
  await assert.rejects(browser.newContext({ proxy: { server: new URL(play).origin } }), /usher chooses the proxy/);
  await assert.rejects(browser.startTracing(), /every agent's pages/);
  const careless = await browser.newContext({ ignoreHTTPSErrors: true });
  await assert.rejects(careless.newPage(), /ignoreHTTPSErrors|closed/);
  await careless.close();
  await page.goto(play);
});

await feature("Usher.call signs the page's own context in", async () => {
  const other = await browser.newContext();
  const inside = await other.newPage();
  const fill = await (await other.newCDPSession(inside)).send("Usher.call", { tool: "request_fill", args: { binding_id: "app" } });
  assert.equal(fill.status, "filled");
  assert.equal((await inside.goto(input.home)).url(), input.home);
  assert.notEqual((await page.goto(input.home)).url(), input.home);
  const { sites } = await (await browser.newBrowserCDPSession()).send("Usher.call", { tool: "list_sites" });
  assert.deepEqual(sites.map((site) => site.id).sort(), ["app", "exported"]);
  await other.close();
});

await feature("a site in the URL", async () => {
  const signedIn = await connect(`${overHTTP}?site=exported`);
  assert.deepEqual(signedIn.contexts()[0].pages(), []);
  for (const each of [signedIn.contexts()[0], await signedIn.newContext()]) {
    assert.equal((await (await each.newPage()).goto(input.exported)).url(), input.exported);
    assert.equal((await each.request.get(input.exported)).url(), input.exported, "export_session lets context.request use the session");
  }
  assert.notEqual((await page.goto(input.exported)).url(), input.exported);
  await signedIn.close();
  await assert.rejects(connect(`${url}?site=unknown`), /policy_denied/);
});

await feature("two connections coexist", async () => {
  const second = await connect(`${overHTTP}/`);
  const [seen, opened] = await Promise.all([context.waitForEvent("page"), second.contexts()[0].newPage()]);
  await opened.goto(`${play}frame`);
  await seen.waitForURL("**/frame");
  await second.close();
  assert.equal(await seen.title(), "Frame");
  await seen.close();
});

await feature("a client that returns finds its tabs, stuck or not", async () => {
  await page.goto(play);
  await page.fill("#text", "still here");
  await page.evaluate(() => void open("nothing")); // a popup that never gets a document
  const [spinning, asking] = [await context.newPage(), await context.newPage()];
  await spinning.goto("data:text/html,<title>Spinning</title>");
  await asking.goto(`${play}frame`);
  const { targetInfo } = await (await context.newCDPSession(spinning)).send("Target.getTargetInfo");
  asking.evaluate(() => confirm("Well?")).catch(() => {});
  await next(asking, "dialog");
  spinning.evaluate(() => { for (console.log("stuck"); ; ); }).catch(() => {});
  await next(spinning, "console");
  await browser.close();

  const again = await connect();
  await (await again.newBrowserCDPSession()).send("Target.closeTarget", { targetId: targetInfo.targetId });
  const home = again.contexts()[0];
  while (home.pages().length < 2) await home.waitForEvent("page");
  assert.equal(await home.pages().find((p) => p.url() === play).inputValue("#text"), "still here");
  assert.equal(await home.pages().find((p) => p.url() !== play).title(), "Frame");
  await again.close();
});

report();
