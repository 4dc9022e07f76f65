// A person's day: an approval, a code, a take-over, a sign-in by hand, and every page.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { call, check, clickView, confirm, fill, follow, input, open, page, phone, press, see, seeColour, signIn, visit } from "./visitor.mjs";

/** Has the agent ask for a site. result is what it gets once the person has acted. */
async function request(site, reason) {
  const asked = await call("request_fill", { binding_id: site });
  assert.equal(`${asked.status}/${asked.reason}`, `awaiting_approval/${reason}`);
  const result = call("get_approval_status", { approval_id: asked.approvalId, wait: 120 }).then((r) => r.reason ?? r.status, String);
  return { url: asked.url, result, card: page.locator(`#approval-${asked.approvalId}`) };
}

async function approvals() {
  const forge = await request("forge", "policy");
  await page.goto(forge.url);
  await see("Sign in to usher");
  assert.ok(!(await page.content()).includes("forge"), "the agent's link shows its request");
  await check("unlock");
  await fill("Passphrase", "a guess");
  await press("Sign in");
  await see("Wrong passphrase");
  await signIn("/approvals");

  // These arrive while the page is open, and what is being typed stays.
  const bank = await request("bank", "code_needed");
  await bank.card.getByLabel("One-time code").fill("424 242");
  const shop = await request("shop", "captcha");
  await shop.card.waitFor();
  await page.waitForFunction(() => document.title.startsWith("(3)"));
  await check("approvals", { dark: true });
  await press("Approve", forge.card);
  assert.equal(await forge.result, "filled");
  await press("Send the code", bank.card);
  assert.equal(await bank.result, "filled");

  await follow("Take over", shop.card);
  await seeColour("red");
  await check("takeover");
  await clickView(150, 130);
  assert.equal(await shop.result, "filled");
  await see(/Signed in (just now|\w+ ago)/);

  const payroll = await request("payroll", "policy");
  await call("browser_navigate", { url: input.hostile });
  await follow("Overview");
  await payroll.card.waitFor();
  await check("home", { dark: true });
  await press("Deny", payroll.card);
  assert.equal(await payroll.result, "policy_denied");
}

async function watching() {
  await open("/agents", "Add an agent");
  await see("1 tab");
  await check("agents");
  await follow("assistant");
  await see("<img src=x onerror=alert(1)>");
  await check("agent");
  await follow(/onerror/);
  await seeColour("red");
  await call("browser_evaluate", { function: "() => { document.body.style.background = 'blue' }" });
  await seeColour("blue");
  await check("tab");
  // A tab behind another can be watched too.
  await call("browser_tabs", { action: "new" });
  await page.reload();
  await seeColour("blue");
}

async function byHand() {
  await open("/sites/wiki", "No password");
  await press("Sign in by hand");
  await seeColour("red");
  await page.getByLabel("Address").fill(new URL("/long", input.wiki).href);
  await page.keyboard.press("Enter");
  await seeColour("blue");
  await press("Scroll down");
  await seeColour("green");
  await press("Back");
  await seeColour("red");
  await press("Cancel", page.locator("main"));
  await see("The sign-in is cancelled");

  await page.setViewportSize(phone);
  await press("Sign in by hand");
  await seeColour("red");
  await clickView(150, 130);
  await seeColour("green"); // the popup
  await clickView(150, 130); // shows the password, so the field no longer says that it is one
  await page.keyboard.type(`${input.password.slice(0, 8)}x`);
  await page.keyboard.press("Backspace");
  await page.evaluate((rest) => navigator.clipboard.writeText(rest), input.password.slice(8));
  await page.keyboard.press("ControlOrMeta+v");
  await page.keyboard.press("Enter");
  await see(/Signed in (just now|\w+ ago)/);
  assert.equal((await call("request_fill", { binding_id: "wiki" })).status, "filled");
  await call("browser_navigate", { url: input.wiki });
  const { text } = await call("browser_evaluate", { function: "() => [document.body.innerText, document.cookie, Object.keys(localStorage)].join()" });
  assert.match(text, /Signed in as/);
  assert.match(text, /harmless=/);
  assert.doesNotMatch(text, /remember|savedPassword/);
}

async function sites() {
  await open("/sites/bank", "Reconnect now");
  await press("Reconnect now");
  await follow("Take over");
  await fill("One-time code", "424242");
  await press("Send the code");
  await see(/Reconnected (just now|\w+ ago)/);

  await open("/sites", "forge");
  await check("sites");
  await follow("payroll");
  await press("Test");
  await see("The sign-in failed");
  await see("Lift the block");
  await check("site", { dark: true });
  await page.getByLabel("New password").fill(input.password);
  await page.keyboard.press("Enter");
  await confirm("a guess");
  await see("Wrong passphrase");
  await check("confirm");
  await confirm();
  await see("Stored.");
  await press("Reconnect now");
  await see("Signed in at");
  await press("Log out everywhere");
  await see("Ready");

  await follow("Edit");
  await see("Edit payroll");
  await check("edit-site");
  await page.getByRole("combobox").selectOption("never");
  await press("Save");
  await confirm();
  await see("Not needed");

  await open("/import", "Only these");
  const csv = `name,url,username,password\nMail,https://mail.example.test/login,ada,${input.secrets[0]}\nApp,android://x,ada,pw\n`;
  await page.getByLabel("File", { exact: true }).setInputFiles({ name: "passwords.csv", mimeType: "text/csv", buffer: Buffer.from(csv) });
  await press("Preview");
  await confirm();
  await see("Would import 1; skipped 1");
  await check("import");
  await press("Import");
  await see("Imported 1");
  const cookies = "# Netscape HTTP Cookie File\nmail.example.test\tFALSE\t/\tTRUE\t4102444800\tsid\tabc\n";
  await page.getByLabel("File", { exact: true }).setInputFiles({ name: "cookies.txt", mimeType: "text/plain", buffer: Buffer.from(cookies) });
  await page.getByText("More options").click();
  await fill(/^Site/, "mail");
  await press("Import");
  await see("Imported a session for mail");
}

async function audit() {
  await open("/audit?action=agent_rm", "No row matches");
  const other = await page.context().newPage();
  await other.goto(`${input.portal}/agents/spare`);
  other.on("dialog", (dialog) => dialog.accept());
  await press("Revoke the agent", other);
  await other.getByText("Revoked spare").waitFor();
  await other.close();
  await page.getByRole("cell", { name: "spare" }).waitFor();
  await fill("Action", "");
  await page.getByLabel("Outcome").selectOption("filled");
  await page.getByRole("cell", { name: "forge" }).first().waitFor();
  await check("audit");
  const [download] = await Promise.all([page.waitForEvent("download"), follow("Export CSV")]);
  const rows = readFileSync(await download.path(), "utf8").trim().split("\n").slice(1);
  assert.ok(rows.length >= 4 && rows.every((row) => row.includes(",filled,")), rows.join("\n"));
}

async function otherPages() {
  await open("/fleet", "laptop");
  await page.getByRole("cell", { name: "queued" }).waitFor();
  await check("fleet");
  await fill("New node's name", "desk");
  await press("Add a node");
  await confirm();
  await see("desk is enrolled");
  for (const [name, text] of Object.entries({ "new-site": "Login page", "new-agent": "Only these hosts", mailbox: "IMAP server" })) {
    await open(`/${name}`, text);
    await check(name);
  }
}

/** Another server on 127.0.0.1 is visited while the person is signed in, and its page tries the portal. */
async function neighbour() {
  await page.goto(input.neighbour);
  const learned = await page.evaluate(async (portal) => {
    const fails = (promise) => promise.then(() => "worked", () => "failed");
    await fetch(`${portal}/agents/assistant/remove`, { method: "POST", mode: "no-cors", credentials: "include" }).catch(() => {});
    const frame = Object.assign(document.createElement("iframe"), { src: `${portal}/approvals` });
    await new Promise((onload) => document.body.append(Object.assign(frame, { onload })));
    return {
      stored: document.cookie + (localStorage.length + sessionStorage.length),
      read: await fails(fetch(`${portal}/sites`, { credentials: "include" })),
      socket: await fails(new Promise((onopen, onerror) => Object.assign(new WebSocket(`${portal.replace("http", "ws")}/changes`), { onopen, onerror }))),
    };
  }, input.portal);
  assert.deepEqual(learned, { stored: "0", read: "failed", socket: "failed" });
  assert.equal(await page.frames()[1].locator("meta[name=usher-portal]").count(), 0, "the portal was framed");
  await open("/agents", "assistant");
  await press("Sign out");
  await see("Sign in to usher");
}

await visit(async () => {
  for (const part of [approvals, watching, byHand, sites, audit, otherPages, neighbour]) await part();
});
