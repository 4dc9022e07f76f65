// The guard tests' control: starts a script in a browser that is not usher's, and stays until stdin closes.
import { text } from "node:stream/consumers";
import { chromium } from "playwright-core";
import { contained } from "./launch.mjs";

const { url, flag, script } = JSON.parse(process.env.INPUT);
// These two features would announce the browser to the local network.
const quiet = "--disable-features=WebRtcHideLocalIpsWithMdns,MediaRouter";
const browser = await chromium.launch({ executablePath: process.env.CHROME, args: [...contained, quiet, flag] });
const page = await browser.newPage();
await page.goto(url);
await page.evaluate(`void ${script}`);
await text(process.stdin);
await browser.close();
