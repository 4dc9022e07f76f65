// From a server with no vault to an agent that is signed in, with the passphrase typed only to choose it.
import assert from "node:assert/strict";
import { call, check, fill, input, page, press, see, visit } from "./visitor.mjs";

await visit(async () => {
  await page.goto(input.link);
  await see("Welcome to usher");
  assert.ok(!page.url().includes("#"), "the set-up code stays in the address");
  await check("setup");
  await fill("Choose a passphrase", input.passphrase);
  await fill("Type it again", "a slip");
  await press("Create the vault");
  await see("The two passphrases differ");
  await fill("Type it again", input.passphrase);
  await press("Create the vault");

  await see("Add your first site");
  await check("start-site");
  await fill("Name", "forge");
  await fill("Login page", ` ${input.login} `);
  await fill("User name", input.user);
  await fill(/^Password/, input.password);
  await press("Add and test");

  await see("forge works");
  await page.getByAltText("The page on which the sign-in ended").waitFor();
  await check("start-agent");
  await press("Create the agent");
  await see("assistant is ready");
  await check("agent-added");
  await press("Copy", page.locator("section").first());
  await see("Copied.");
  const { url, headers } = JSON.parse(await page.evaluate(() => navigator.clipboard.readText())).mcpServers.usher;
  assert.equal(url, `${input.portal}/mcp`);
  const token = headers.Authorization.replace("Bearer ", "");
  const answer = await call("http_request", { site_id: "forge", url: "/api/me" }, token);
  assert.ok(answer.body.includes(input.user), JSON.stringify(answer));

  await page.reload();
  await page.getByRole("navigation").waitFor();
  assert.ok(!(await page.content()).includes(token), "the token is shown twice");
});
