// An admin signs in with a password and adds people. One of them comes through the provider, and steps up there.
import assert from "node:assert/strict";
import { check, fill, follow, input, open, page, press, see, visit } from "../portal/visitor.mjs";

const dialog = page.getByRole("dialog");

async function vouch(tab, account) {
  await tab.getByLabel("Account").fill(account);
  await tab.keyboard.press("Enter");
}

async function signOn(account) {
  await page.context().clearCookies();
  await press("Continue with single sign-on");
  await vouch(page, account);
}

async function stepUp(account) {
  const [tab] = await Promise.all([page.context().waitForEvent("page"), follow("Confirm with single sign-on", dialog)]);
  await vouch(tab, account); // it asks again, though it has a session
}

async function confirm() {
  await dialog.getByLabel("Your password").fill(input.password);
  await page.keyboard.press("Enter");
}

await visit(async () => {
  await open("/people", "Sign in to usher");
  await signOn("subject-1");
  await see('OpenID subject "subject-1"');
  await check("sign-in");

  await fill("Name", "root");
  await fill("Password", input.password);
  await page.keyboard.press("Enter");
  const form = page.locator("#new-person");
  for (const [name, subject] of [["ada", "subject-1"], ["eve", "subject-2"], ["gone", "subject-3"]]) {
    await form.getByLabel("Name").fill(name);
    await form.getByLabel("OpenID subject").fill(subject);
    await press("Add");
    await confirm();
    await page.locator(`#person-${name}`).waitFor();
  }
  await press("Remove gone");
  await confirm();
  await page.locator("#person-gone").waitFor({ state: "detached" });
  await check("people");
  await press("Sign out");

  await open("/fleet", "Sign in to usher");
  await signOn("subject-1");
  await fill("New node's name", "laptop");
  await press("Add a node");
  assert.equal(await dialog.getByLabel("Your password").isVisible(), false);
  await stepUp("subject-2");
  await see("another account");
  await press("Cancel", dialog);
  await press("Add a node");
  const [sent] = await Promise.all([page.waitForRequest((r) => r.postData()?.includes("step_up=rat_")), stepUp("subject-1")]);
  await see("laptop is enrolled");
  const again = await fetch(sent.url(), { method: "POST", headers: sent.headers(), body: sent.postData().replace("laptop", "second") });
  assert.equal(again.status, 428, "a step-up works twice");

  await follow("People");
  await see("You sign in through single sign-on");
  assert.ok(!(await page.content()).includes("subject-2"));
});
