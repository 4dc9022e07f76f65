// Playwright MCP on stdio, with a browser that stays on loopback. INPUT is a folder for its files.
import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { contained } from "../test/node/launch.mjs";

const folder = JSON.parse(process.env.INPUT);
const config = join(folder, "config.json");
writeFileSync(config, JSON.stringify({ browser: { launchOptions: { executablePath: process.env.CHROME, args: contained, chromiumSandbox: false } } }));
const flags = ["--config", config, "--headless", "--isolated", "--timeout-settle", "0", "--snapshot-mode", "none"];
const { status } = spawnSync(process.execPath, [resolve("node_modules/@playwright/mcp/cli.js"), ...flags], { stdio: "inherit", cwd: folder });
process.exit(status ?? 1);
