import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { feature, input, report, url } from "./features.mjs";

// Its daemon keeps a socket in a folder of its own, and ends with "close".
const home = mkdtempSync(join(tmpdir(), "ab"));
const options = { cwd: home, env: { ...process.env, HOME: home, AGENT_BROWSER_SOCKET_DIR: home, AGENT_BROWSER_IDLE_TIMEOUT_MS: "120000" } };
const program = resolve("node_modules/.bin/agent-browser");
const run = async (...args) => (await promisify(execFile)(program, ["--cdp", url, ...args], options)).stdout;

await feature("snapshot, click, fill and screenshot", async () => {
  await run("open", input.play);
  const [, ref] = (await run("snapshot", "-i")).match(/button "Press" \[ref=(\w+)\]/);
  await run("click", `@${ref}`);
  await run("fill", "#text", "hello");
  assert.match(await run("eval", "count.textContent + ' ' + text.value"), /Clicked hello/);
  await run("screenshot", join(home, "shot.png"));
  assert.equal(readFileSync(join(home, "shot.png")).toString("latin1", 1, 4), "PNG");
});

await run("close");
report();
