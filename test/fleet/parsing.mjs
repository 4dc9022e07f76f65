// Random input for the extension's parsers of markers and site rules, which needs no browser.
import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { test } from "node:test";
import { allows, parseRule } from "../../web/extension/worker/rules.js";

// The modules behind the markers add listeners as they load.
const inert = new Proxy(() => {}, { get: () => inert });
globalThis.chrome = inert;
const { parse } = await import("../../web/extension/worker/markers.js");

const pick = (pieces) => pieces[randomInt(pieces.length)];
const mix = (pieces) => Array.from({ length: randomInt(7) }, () => pick(pieces)).join("");

test("a summary never shows a value to type, or a script", () => {
  for (let i = 0; i < 5000; i++) {
    const noise = () => mix(["[", "]", "@", "?", " ", "\n", "\r\n", "=", " = ", "#a", "FILL", "é"]);
    const start = pick([`[FILL] #a${noise()} = `, `[type@tab 1] #a${noise()}\n`, "[JS]", "[NOSUCH]", "free"]);
    const text = `${start}${noise()}hunter2${noise()}`;
    const { run, rest, summary } = parse(text);
    assert.ok(typeof run === "function" && rest.includes("hunter2") && text.endsWith(rest) && !summary.includes("hunter2"), JSON.stringify(text));
  }
});

test("a rule means the same as it is shown, and covers no look-alike", () => {
  let accepted = 0;
  for (let i = 0; i < 5000; i++) {
    const entry = mix(["https://", "http://", "*", ".", "a", "B", "example", ":80", ":443", ":8080", "/", "@", "\\", "é", " "]);
    let rule;
    try {
      rule = parseRule(entry);
    } catch (error) {
      assert.match(error.message, /is not a site/, entry);
      continue;
    }
    accepted++;
    assert.deepEqual(parseRule(rule.text), rule, entry);
    const port = rule.port && `:${rule.port}`;
    for (const other of [`not${rule.host}`, `${rule.host}.invalid`]) {
      const site = URL.parse(`https://${other}${port}`)?.origin;
      assert.ok(!site || !allows(rule, site), `${entry} allows ${site}`);
    }
  }
  assert.ok(accepted > 100);
});
