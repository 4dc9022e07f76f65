// Keeps a lent browser open, at a page if one is given, until stdin ends.
import { once } from "node:events";
import { lend } from "./lend.mjs";

const { extension, page } = JSON.parse(process.env.INPUT);
const browser = await lend(extension);
if (page) await browser.open(page);
console.log("ready");
await once(process.stdin.resume(), "end");
await browser.close();
