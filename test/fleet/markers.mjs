// Every marker, from a master through the bus to the extension, and then the person's controls.
import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, test } from "node:test";
import { controls } from "./controls.mjs";
import { eventually, lend, master } from "./lend.mjs";
import { sites } from "./sites.mjs";

const { extension, url, masterToken, nodeToken } = JSON.parse(process.env.INPUT);
const web = await sites();
const { at } = web;
const policy = { allow: ["app.localhost", "*.friend.localhost"], deny: ["https://Bank.localhost/", "blocked.app.localhost"] };
const config = { bus: new URL(url).host, secret: nodeToken, workKey: "WK-test", name: "laptop", brainUrl: `http://127.0.0.1:${web.port}`, brainToken: "brainy", policy };
writeFileSync(join(extension, "config.local.json"), JSON.stringify(config));
const browser = await lend(extension);
const bus = master(url, masterToken, "laptop");
after(() => browser.close().then(web.close));
afterEach(() => Promise.all(browser.context.pages().slice(1).map((page) => page.close())));

const matches = (text, want) => (want instanceof RegExp ? assert.match(text, want) : assert.equal(text, want));

async function done(instructions, want) {
  const result = await bus.run(instructions);
  assert.deepEqual([result.status, result.exit_code], ["done", 0], `${instructions}: ${result.reason} ${result.output?.slice(0, 500)}`);
  if (want !== undefined) matches(result.output, want);
  return result.output;
}

async function fails(instructions, reason, want = /^Error: /) {
  const result = await bus.run(instructions);
  assert.deepEqual([result.status, result.reason, result.exit_code], ["failed", reason, 1], `${instructions}: ${result.output?.slice(0, 500)}`);
  matches(result.output, want);
  return result.output;
}

test("FETCH", async () => {
  await browser.open(at("app", "/enter"));
  await done(`[FETCH] ${at("app", "/me")}`, "cookie sid=mine");
  await done(`[fetch]\n${at("app", "/go?to=/me%23part")}`, "cookie sid=mine");
  await done(`[FETCH] ${at("app", "/latin")}`, "café");
  await fails(`[FETCH] ${at("app", "/none")}`, "http_404", "Error: HTTP 404 Not Found\nnothing here");
  await fails(`[FETCH] ${at("app", "/loop")}`, "fetch_error");
  await fails("[FETCH] file:///etc/hostname", "bad_args");
});

test("output is whole up to the limit, and says when it is cut", async () => {
  assert.ok((await done(`[FETCH] ${at("app", "/long?n=2000000")}`)) === "é".repeat(2e6));
  const cut = await bus.run(`[FETCH] ${at("app", "/long?n=2000007")}`);
  assert.deepEqual([cut.truncated, cut.output.slice(2e6 - 1)], [true, "é\n…[truncated, 7 more characters]"]);
});

test("DOWNLOAD, DOWNLOAD? and CANCEL", async () => {
  const line = await done(`[DOWNLOAD] ${at("app", "/file")}`, /^download complete \(id=\d+\) → .*résumé\.csv \(17 bytes\)$/);
  assert.equal(readFileSync(join(browser.downloads, "résumé.csv"), "utf8"), "file for sid=mine");
  assert.equal(web.requests.filter((r) => r.path === "/file").length, 1);
  await done(`[DOWNLOAD?] ${/id=(\d+)/.exec(line)[1]}`, line);
  await done(`[DOWNLOAD] ${at("app", "/go?to=/file")} :: /../../out/a.txt`, /complete/);
  assert.ok(existsSync(join(browser.downloads, "out", "a.txt")));
  await fails(`[DOWNLOAD] ${at("app", "/none")}`, "download_interrupted", /error=SERVER_BAD_CONTENT$/);
  await fails(`[DOWNLOAD] ${at("app", "/file")} :: usher/Config.Local.json`, "bad_args");
  await fails("[DOWNLOAD?] 999", "not_found", "Error: download id=999 not found");

  const begin = async () => /id=(\d+)/.exec(await done(`[DOWNLOAD] ${at("app", "/endless")} :: big.bin :: 0`, /^download in_progress/))[1];
  const [first, second] = [await begin(), await begin()];
  await done(`[CANCEL] ${first}`, /^download interrupted .* error=USER_CANCELED$/);
  await done(`[DOWNLOAD?] ${second}`, /^download in_progress/);
  await done("[CANCEL] all", "cancelled 1 in-progress download(s)");
  await done(`[DOWNLOAD?] ${second}`, /^download interrupted/);
});

test("OPEN, TABS, CLOSE and targets", async () => {
  const shop = await done(`[OPEN] ${at("app", "/shop")}`, new RegExp(`^opened \\(tab \\d+\\): Shop — ${at("app", "/shop")}$`));
  await done(`[OPEN] ${at("app", `/go?to=${at("my.friend", "/steps")}`)}`, /Steps — http:\/\/my\.friend/);
  await done("[TABS]", /^▸ .*\n {5}\[w\d+\] Shop — \S+\n {3}\* \[w\d+\] Steps — \S+$/);
  await done("[DOM] title", "Steps");
  await done("[DOM@/shop] title", "Shop");
  for (const task of ["[DOM@nowhere]", "[CLICK@nowhere] #fast", "[CLOSE@nowhere]", "[JS@nowhere] 1"]) await fails(task, "no_tab", "Error: (no target tab)");
  await done("[DOM] #old", "Start");
  await done("[CLOSE@/shop]", `closed tab ${/tab (\d+)/.exec(shop)[1]}`);
  await fails("[DOM@/shop]", "no_tab");
  await fails("[OPEN] javascript:alert(1)", "bad_args");
});

test("DOM, LINKS, ATTR and OUTLINE", async () => {
  const page = await browser.open(at("app", "/shop"));
  await done("[DOM] .n", "one\ntwo");
  await done("[DOM]", new RegExp(`^Shop \\| ${at("app", "/shop")}\nOrders\n[^]*Plain words[^]*Deep`));
  await fails("[DOM] .none", "no_match", "Error: (no match for: .none)");
  await fails("[DOM] p[", "bad_args");
  await done("[LINKS]", JSON.stringify([{ text: "Help", href: at("app", "/help") }, { text: "B", href: at("app", "/b?x=1") }]));
  await done("[LINKS] .none", "[]");
  await done("[ATTR] a :: data-k", '["v",null]');
  await fails("[ATTR] a", "bad_args");

  const outline = await done("[OUTLINE]", /^Shop \| \S+\nrefs: 13 .*\n# Orders\n@1 link "Help" → http\S+\/help\n/);
  for (const line of ['button "Off" (disabled)', 'combobox "size" value="Small"', 'checkbox "Gift" [x]']) assert.ok(outline.includes(line), outline);
  await done(`[CLICK] ${/(@\d+) button "Deep"/.exec(outline)[1]}`);
  assert.equal(await page.title(), "deep");
  await done("[SNAPSHOT] 2", /\n@2 link "B".*\n…11 more/);
  await page.reload();
  await fails("[CLICK] @1", "stale_ref");
});

test("CLICK and CLICKTEXT", async () => {
  const page = await browser.open(at("app", "/shop"));
  await done("[CLICK] #buy", /^clicked #buy \(trusted\) @\d+,\d+$/);
  assert.equal(await page.textContent("#out"), "bought true");
  await done("[CLICK] #under", /^clicked #under @\d+,\d+$/);
  assert.equal(await page.textContent("#out"), "under false");
  await done("[CLICKTEXT] Buy", /^clicked 'Buy' <button> @\d+,\d+$/);
  assert.equal(await page.textContent("#out"), "bought true");
  await fails("[CLICK] #none", "no_match", "Error: (no match: #none)");
  await fails("[CLICK] #off", "disabled");
  await fails("[CLICKTEXT] Plain words", "no_match", "Error: (no clickable text: Plain words)");

  page.once("dialog", () => {});
  await done("[CLICK] #ask");
});

test("a read waits for the page that a click leads to", async () => {
  await browser.open(at("app", "/shop"));
  await done("[JS] help.href = '/held'");
  await done("[CLICK] #help");
  const release = await eventually(() => web.held.pop());
  const id = await bus.submit("[DOM] body");
  await fails("[WAIT] #none :: 200", "timeout");
  release();
  assert.equal((await bus.result(id)).output, "released");
});

test("FILL, TYPE and SUBMIT", async () => {
  const page = await browser.open(at("app", "/shop"));
  await fails("[SUBMIT] form", "invalid_form");
  await done("[FILL] [name=who] = Ada = é", "filled [name=who] = Ada = é");
  await done("[FILL] #note\r\nline = 1\nline 2", "filled #note = line = 1\nline 2");
  await done("[FILL] #note", "filled #note = ");
  await done("[FILL] select = Large", "filled select = l");
  await done("[TYPE] #rich = new", "typed #rich = new (trusted)");
  await fails("[FILL] #short = abcdef", "value_mismatch", "Error: filled #short = abc (WARNING: page kept a different value than sent: abcdef)");
  await fails("[FILL] #none = x", "no_match");
  await done("[SUBMIT] [name=who]", "submitted [name=who]");
  await page.waitForURL(/echo/);
  assert.deepEqual(web.requests.findLast((r) => r.path === "/echo").query, { who: "Ada = é", via: "event", size: "l", gift: "on" });
});

test("JS", async () => {
  await browser.open(at("app", "/shop"));
  await done("[JS] const a = 2; Promise.resolve({ n: a * 3, title: document.title })", '{"n":6,"title":"Shop"}');
  await done("[JS] 'text'", "text");
  await fails("[JS] window.runs = (window.runs ?? 0) + 1; throw new EvalError('mine')", "js_error", "Error: js error: EvalError: mine");
  await done("[JS] runs", "1");
  await browser.open(at("app", "/strict"));
  await done("[JS] document.title + (1 + 1)", "Strict2");
});

test("SNAP, DIFF and WAIT", async () => {
  await browser.open(at("app", "/steps"));
  await done("[SNAP]", "snap · fields:1 buttons:[Fast,Slow] errors:[]");
  await done("[FILL] [name=city] = Oslo");
  const { addedText, removedText, ...rest } = JSON.parse(await done("[DIFF] clicktext:Fast"));
  assert.deepEqual(rest, { addedFields: ["city=Oslo", "Zip="], removedFields: ["city="], addedButtons: ["Next"], removedButtons: [], errors: ["Zip is needed"] });
  assert.ok(addedText.includes("Zip is needed") && removedText.includes("Start"));
  await fails("[DIFF] click:#none", "no_match", "Error: (diff: target not found: click:#none)");

  await done("[SNAP]");
  const [diff, wait] = [await bus.submit("[DIFF] click:#slow :: screenshot"), await bus.submit("[WAIT] #late :: 90000")];
  await eventually(() => web.held.length);
  await fails("[WAIT] text:Arrived :: 1500", "timeout", "Error: (timeout after 1500ms waiting for text:Arrived)");
  web.held.pop()();
  const late = await bus.result(diff);
  assert.ok(JSON.parse(late.output).addedText.includes("Arrived"), late.output);
  assert.match(JSON.parse(late.output).screenshot, /^download complete .*webclaw-shots.diff-\d+\.jpg/);
  assert.match((await bus.result(wait)).output, /^found #late after \d+ms$/);
});

test("SHOT", async () => {
  await browser.open(at("app", "/shop"));
  await browser.open(at("app", "/steps"));
  const { output, image } = await bus.run("[SCREENSHOT@/shop] shop.jpg");
  assert.match(output, /^download complete .*shop\.jpg/);
  const saved = readFileSync(join(browser.downloads, "shop.jpg"));
  assert.equal(saved.toString("hex", 0, 3), "ffd8ff");
  assert.ok(image === `data:image/jpeg;base64,${saved.toString("base64")}`);
  await done("[SHOT]", /webclaw-shots.shot-\d+\.jpg/);
});

test("HUD and SAY", async () => {
  const page = await browser.open(at("app", "/shop"));
  const panel = () => eventually(() => page.frames().find((frame) => frame.url().endsWith("/panel.html")));
  await done("[HUD] on", /^hud on @ tab \d+$/);
  await done("[SAY] <b>May I buy?</b>", /^said @ tab \d+$/);
  await done("[FILL] #note = not for the log");
  await (await panel()).getByText("FILL #note", { exact: true }).waitFor();
  await (await panel()).getByText("<b>May I buy?</b>").waitFor();
  await fails("[DOM] iframe", "no_match");

  await page.goto(at("app", "/strict"));
  await (await panel()).getByLabel("Message", { exact: true }).fill("Yes, go on");
  await (await panel()).getByLabel("Message", { exact: true }).press("Enter");
  const { agents: [{ name }] } = await bus.api("presence");
  const { text, url } = JSON.parse((await bus.result(`hud-inbox-${name}`)).output);
  assert.deepEqual([text, url], ["Yes, go on", at("app", "/strict")]);
  await done("[HUD] off", /^hud off @ tab \d+$/);
  await eventually(() => page.frames().length === 1);
});

test("free text, unknown markers and cancelling", async () => {
  await done("what now?", "thought about what now?");
  await fails("refuse", "brain_error", /HTTP 401/);
  await fails("[UPLOAD] #f :: /etc/hostname", "unknown_marker");

  const id = await bus.submit(`[FETCH] ${at("app", "/held")}`);
  await eventually(() => web.held.pop());
  await bus.api(`task/${id}/cancel`, {});
  assert.equal((await bus.result(id)).status, "cancelled");
  await (await browser.popup()).getByRole("img", { name: "cancelled" }).waitFor();
});

controls({ browser, bus, web, done, fails, url });
