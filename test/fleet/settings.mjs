// The extension's reading of config.local.json and of site rules, which needs no browser.
import assert from "node:assert/strict";
import { test } from "node:test";
import { allows, covers, parseRule } from "../../web/extension/worker/rules.js";
import { busURL, loadSettings, saveConnection, settings } from "../../web/extension/worker/settings.js";

const saved = {};
globalThis.chrome = { storage: { local: { get: async () => saved, set: async (values) => Object.assign(saved, values) } } };

async function load(content) {
  globalThis.fetch = async () => new Response(content);
  await loadSettings();
  return settings;
}

test("a rule covers its site and no lookalike", () => {
  for (const [rule, site, allowed, blocked = allowed] of [
    ["example.com", "https://a.example.com:8443", true],
    [" *.Example.COM ", "http://example.com.", true],
    ["bücher.example", "https://xn--bcher-kva.example", true],
    ["example.com", "https://notexample.com", false],
    ["example.com", "https://example.com.evil.test", false],
    ["127.0.0.1:3000", "http://127.0.0.1:3000", true],
    ["127.0.0.1:3000", "http://127.0.0.1:3001", false],
    ["example.com:80", "https://example.com", false],
    ["https://example.com/", "https://example.com", true],
    ["https://example.com", "http://a.example.com", false, true],
  ]) assert.deepEqual([allows(parseRule(rule), site), covers(parseRule(rule), site)], [allowed, blocked], `${rule} ${site}`);
  for (const bad of ["*", "", "a b", "file:///", "a@b.example", 7]) assert.throws(() => parseRule(bad), /is not a site/);
});

test("addresses", () => {
  for (const [given, want] of Object.entries({
    "127.0.0.1:4000": "http://127.0.0.1:4000",
    "usher.example.com": "https://usher.example.com",
    "wss://example.com/usher/socket/websocket": "https://example.com/usher",
    "http://[::1]:7717/": "http://[::1]:7717",
  })) assert.equal(busURL(given), want);
});

test("a file as Windows saves it reads the same", async () => {
  const text = '\ufeff{\r\n"name": " büro ", "policy": {"deny": "bank.example", "confirmRisky": false, "audit": true}\r\n}';
  for (const bytes of [Buffer.from(text), Buffer.from(text, "utf16le"), Buffer.from(text, "utf16le").swap16()]) {
    const { fault, connection, preset } = await load(bytes);
    assert.deepEqual([fault, connection.name, preset.auto, preset.deny[0].host], ["", "büro", false, "bank.example"]);
  }
});

test("a file whose policy is in doubt is a fault that quotes no token", async () => {
  for (const text of ['{"secret": nt_token}', '{"policy": {"mode": "Auto"}}', '{"policy": {"denied": []}}', '{"policy": {"deny": ["*"]}}', '{"policy": {"confirmRisky": true}}', '{"cdp": false}', '{"cdp": "Off"}']) {
    assert.match((await load(text)).fault, /^config\.local\.json: (?!.*nt_token)/, text);
  }
});

test("a saved token is never sent to a new address", async () => {
  await load('{"bus": "one.example", "secret": "mine"}');
  await saveConnection({ bus: "one.example", secret: "" });
  assert.equal(settings.connection.secret, "mine");
  await saveConnection({ bus: "two.example", secret: "" });
  assert.equal(settings.connection.secret, "");
});
