import assert from "node:assert/strict";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { feature, input, patience, report, url } from "./features.mjs";

const client = new Client({ name: "test", version: "1" });
const args = [resolve("node_modules/@playwright/mcp/cli.js"), "--cdp-endpoint", `${url}?site=app`, "--timeout-action", `${patience}`];
await client.connect(new StdioClientTransport({ command: process.execPath, args, env: process.env, cwd: mkdtempSync(join(tmpdir(), "mcp")) }));

async function call(name, args = {}) {
  const { content, isError } = await client.callTool({ name, arguments: args });
  const text = content.map((part) => part.text ?? part.mimeType).join("\n");
  assert.ok(!isError, text);
  return text;
}

await feature("it is signed in", async () => {
  await call("browser_navigate", { url: input.home });
  assert.match(await call("browser_snapshot"), /Signed in as/);
});

await feature("snapshot, click and screenshot", async () => {
  await call("browser_navigate", { url: input.play });
  const [, target] = (await call("browser_snapshot")).match(/button "Press" \[ref=(\w+)\]/);
  await call("browser_click", { element: "Press", target });
  assert.match(await call("browser_snapshot"), /button "Clicked"/);
  assert.match(await call("browser_take_screenshot"), /image\/png/);
});

await client.close();
report();
