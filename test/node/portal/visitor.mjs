// A person at the portal, in a real browser. With SHOTS=DIR, each page that is checked is also
// saved there as pictures: light and dark, desktop and phone.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { launch } from "../launch.mjs";

export const input = JSON.parse(process.env.INPUT);
const axe = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");
const desktop = { width: 1100, height: 720 };
export const phone = { width: 375, height: 700 };

const browser = await launch();
const context = await browser.newContext({ viewport: desktop, permissions: ["clipboard-read", "clipboard-write"] });
context.setDefaultTimeout(90_000);
export const page = await context.newPage();
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (message) => /Content Security Policy(?!.*frame-ancestors)/.test(message.text()) && faults.push(message.text()));
page.on("dialog", (dialog) => (dialog.type() === "confirm" ? dialog.accept() : faults.push(`a dialog: ${dialog.message()}`)));

export const press = (name, within = page) => within.getByRole("button", { name, exact: true }).click();
export const follow = (name, within = page) => within.getByRole("link", { name }).first().click();
export const see = (text) => page.getByText(text).first().waitFor();
export const fill = (label, text) => page.locator("main").getByLabel(label).first().fill(text);

export async function open(path, text) {
  await page.goto(input.portal + path);
  await see(text);
}

export async function signIn(path = "/") {
  await open(path, "Passphrase");
  await fill("Passphrase", input.passphrase);
  await page.keyboard.press("Enter");
  await page.getByRole("navigation").waitFor();
}

export async function confirm(passphrase = input.passphrase) {
  await page.getByRole("dialog").getByLabel("Vault passphrase").fill(passphrase);
  await page.keyboard.press("Enter");
}

/** Calls a tool as the agent. */
export async function call(tool, args, token = input.token) {
  const response = await fetch(`${input.agents}/v1/tools/${tool}`, { method: "POST", headers: { Authorization: `Bearer ${token}` }, body: JSON.stringify(args) });
  return response.json();
}

/** Clicks the live view at a point of the tab that it shows. */
export async function clickView(x, y) {
  const canvas = page.locator(".showing canvas");
  const scale = await canvas.evaluate((el) => el.clientWidth / el.width);
  await canvas.click({ position: { x: x * scale, y: y * scale } });
}

/** Waits until the live view's corner is red, green or blue. */
export const seeColour = (name) =>
  page.waitForFunction((channel) => {
    const pixel = document.querySelector(".showing canvas")?.getContext("2d").getImageData(4, 4, 1, 1).data;
    return pixel && [0, 1, 2].every((i) => (i === channel) === pixel[i] > 128);
  }, ["red", "green", "blue"].indexOf(name), { polling: 50 });

/** Holds the page to axe-core's rules, to a phone's width, and to showing no secret. */
export async function check(name, { dark = false } = {}) {
  await page.evaluate(`void (self.axe || (() => { ${axe} })())`);
  for (const colorScheme of dark ? ["dark", "light"] : ["light"]) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate((only) => self.axe.run({ resultTypes: ["violations"], preload: false, ...only }), colorScheme === "dark" ? { runOnly: ["color-contrast"] } : {});
    const serious = violations.filter((v) => v.impact === "serious" || v.impact === "critical");
    assert.deepEqual(serious.map((v) => `${v.id}: ${v.nodes[0].html}`), [], `${name}, ${colorScheme}`);
  }
  const html = await page.content();
  for (const secret of input.secrets) assert.ok(!html.includes(secret), `${name} shows a secret`);
  await page.locator("#notice").evaluate((el) => el.replaceChildren());
  for (const [size, viewport] of Object.entries({ phone, desktop })) {
    await page.setViewportSize(viewport);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is wider than a ${size}`);
    for (const colorScheme of process.env.SHOTS ? ["dark", "light"] : []) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: `${process.env.SHOTS}/${name}-${size}-${colorScheme}.png`, fullPage: true });
    }
  }
}

/** Runs a visit, and says what the page showed if it fails. */
export async function visit(steps) {
  try {
    await steps();
    assert.deepEqual(faults, []);
  } catch (error) {
    console.error(faults, await page.locator("body").innerText());
    throw error;
  } finally {
    await browser.close();
  }
}
