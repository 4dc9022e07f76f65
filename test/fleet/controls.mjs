// What the person controls. Each refusal has beside it the case that shows the same task getting through.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { eventually } from "./lend.mjs";
import { PASSWORD } from "./sites.mjs";

export function controls({ browser, bus, web, done, fails, url }) {
  const { at } = web;
  const seen = (site) => web.requests.filter((r) => r.site === site && r.path !== "/favicon.ico").length;

  /** Runs a task that must raise a question about a site, and answers it by keyboard. */
  async function asked(popup, instructions, site, button, meanwhile) {
    const id = await bus.submit(instructions);
    const card = popup.getByRole("region", { name: `Request for ${at(site)}` });
    await card.waitFor();
    await meanwhile?.();
    // A question takes no answer in its first moments.
    await eventually(async () => (await card.getByRole("button", { name: button }).press("Enter", { timeout: 1000 }).catch(() => {})) ?? !(await card.count()));
    return bus.result(id);
  }

  /** Whether a picture is red at a point. */
  const red = (page, { image }, x, y) => page.evaluate(async ([image, x, y]) => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    pen.drawImage(await createImageBitmap(await (await fetch(image)).blob()), -x, -y);
    const [r, g] = pen.getImageData(0, 0, 1, 1).data;
    return r > 200 && g < 60;
  }, [image, x, y]);

  test("a site must be allowed, once", async () => {
    const page = await browser.open(at("new", "/private?token=abc"));
    const popup = await browser.popup();
    await done("[TABS]", "(no tabs)\n(1 more on sites that are not allowed)");
    await fails("[DOM@token=a]", "no_tab");
    const denied = await asked(popup, "[CLICK@/private] button", "new", "Deny");
    assert.deepEqual([denied.reason, await page.textContent("button")], ["approval_denied", "Private button"]);
    assert.equal((await asked(popup, "[DOM@/private] p", "new", "Just once")).output, "Private text");
    const before = seen("new");
    assert.equal((await asked(popup, `[FETCH] ${at("new", "/me")}`, "new", "Allow site", () => assert.equal(seen("new"), before))).status, "done");
    await done("[CLICK@token=a] button");
    assert.equal(await page.textContent("button"), "Pressed");
    await done("[TABS]", /Private title/);

    await popup.getByRole("tab", { name: "Sites" }).click();
    await popup.getByRole("button", { name: `Remove ${at("new")}` }).click();
    await popup.getByRole("button", { name: `Remove ${at("new")}` }).waitFor({ state: "detached" });
    assert.equal((await asked(popup, "[DOM@/private]", "new", "Block site")).reason, "approval_denied");
    await fails("[DOM@/private]", "policy_denied");
  });

  test("no marker touches a blocked site", async () => {
    await browser.open(at("blocked.app", "/private"));
    const before = seen("blocked");
    const onTab = ["DOM]", "LINKS]", "ATTR] p :: id", "CLICK] button", "CLICKTEXT] Private", "FILL] p = x", "TYPE] p = x", "SUBMIT] button", "JS] 1",
      "SNAP]", "DIFF]", "SHOT]", "WAIT] p", "OUTLINE]", "HUD] on", "SAY] hi", "CLOSE]"];
    const byURL = ["FETCH", "DOWNLOAD", "OPEN"].flatMap((marker) => ["blocked.app", "www.bank"].map((site) => `${marker}] ${at(site, "/me")}`));
    for (const task of [...onTab, ...byURL]) await fails(`[${task}`, "policy_denied", "Error: the person has blocked this site");
    assert.deepEqual([seen("blocked"), seen("www")], [before, 0]);
    await done(`[FETCH] ${at("open.app", "/me")}`);
  });

  test("a redirect is not followed to a site that is not allowed", async () => {
    const popup = await browser.popup();
    for (const marker of ["FETCH", "DOWNLOAD", "OPEN"]) {
      const site = `far${marker.toLowerCase()}`;
      const task = `[${marker}] ${at("app", `/go?to=${at(site, "/private")}`)}`;
      assert.deepEqual([(await asked(popup, task, site, "Deny")).reason, seen(site)], ["approval_denied", 0]);
      assert.deepEqual([(await asked(popup, task, site, "Just once")).status, seen(site)], ["done", 1]);
    }
  });

  test("a tab that moves to another site is not read there", async () => {
    const page = await browser.open(at("app", "/steps"));
    const id = await bus.submit("[WAIT] text:Private text :: 90000");
    await eventually(async () => (await bus.api(`task/${id}`)).status === "running");
    await page.goto(at("bank", "/private"));
    assert.equal((await bus.result(id)).reason, "policy_denied");
    await page.goto(at("app", "/private"));
    await done("[WAIT] text:Private text");
  });

  test("a frame counts as its own site", async () => {
    const nested = await browser.open(at("app", `/framing?src=/framing?src=${at("framed", "/private")}`));
    assert.equal(await red(nested, await bus.run("[SHOT] inline"), 150, 150), false);
    await nested.close();
    const page = await browser.open(at("app", `/framing?src=${at("framed", "/private")}`));
    await done("[OUTLINE]", /@1 button "Own"\n== frame \(its site is not allowed\)$/);
    await done("[CLICK] iframe", /^clicked iframe @/);
    assert.equal(await red(page, await bus.run("[SHOT] inline"), 150, 150), false);

    const popup = await browser.popup();
    await popup.getByRole("tab", { name: "Sites" }).click();
    await popup.getByLabel("Site", { exact: true }).fill("framed.localhost");
    await popup.keyboard.press("Enter");
    await popup.getByText("framed.localhost", { exact: true }).waitFor();
    await done("[OUTLINE@/framing]", /== frame \S+\/private\n@2 button "Private button"$/);
    assert.equal(await red(page, await bus.run("[SHOT@/framing] inline"), 150, 150), true);
    await done("[CLICK@/framing] @2");
    assert.equal(await page.frames()[1].textContent("button"), "Pressed");

    await popup.getByLabel("Site", { exact: true }).fill("framed.localhost");
    await popup.getByRole("button", { name: "Block", exact: true }).click();
    await popup.getByRole("listitem").filter({ hasText: "framed.localhost" }).getByRole("img", { name: "blocked" }).waitFor();
    await fails("[DOM@/framing] @2", "policy_denied");
  });

  test("pause stops what runs and refuses what comes", async () => {
    const page = await browser.open(at("app", "/private"));
    const popup = await browser.popup();
    const running = await bus.submit(`[FETCH] ${at("app", "/held")}`);
    await eventually(() => web.held.pop());
    await popup.getByRole("button", { name: "Pause" }).click();
    assert.equal((await bus.result(running)).reason, "paused");
    await fails("[CLICK@/private] button", "paused");
    assert.equal(await page.textContent("button"), "Private button");
    await popup.getByRole("button", { name: "Resume" }).click();
    await popup.getByRole("button", { name: "Pause" }).waitFor();
    await done("[CLICK@/private] button");
    assert.equal(await page.textContent("button"), "Pressed");
  });

  test("a password field is never read back or echoed", async () => {
    const page = await browser.open(at("app", "/login"));
    await done("[ATTR] input :: value", '["ada","••••",null,null]');
    await done("[DOM] #user", "ada");
    const reads = ["[DOM]", "[DOM] input", "[ATTR] #pw :: data-initial-value", "[OUTLINE]", "[SNAP]", "[LINKS] input", `[FILL] #pw = ${PASSWORD}2`, `[TYPE] #shown\n${PASSWORD}3`, "[DIFF]"];
    for (const task of reads) assert.doesNotMatch(await done(task), /tr0ub/, task);
    assert.equal(await page.inputValue("#pw"), `${PASSWORD}2`);
    assert.doesNotMatch(await fails(`[FILL] #cut = ${PASSWORD}`, "value_mismatch"), /tr0ub/);
    for (const guess of ["[value^=t]", "[value^=x]", "body:has([VALUE*=ub])", "[\\76 alue^=t]", "[/*=*/value^=t]"]) await fails(`[DOM] ${guess}`, "policy_denied");
    await done("[DOM] input[id=user]", "ada");

    assert.equal(await red(page, await bus.run("[SHOT] inline"), 250, 180), false);
    assert.equal(await red(page, { image: `data:image/png;base64,${(await page.screenshot()).toString("base64")}` }, 250, 180), true);
    const popup = await browser.popup();
    await popup.getByText("#cut").waitFor();
    assert.doesNotMatch(await popup.content(), /tr0ub/);
  });

  test("usher's portal is never a target, even on an allowed site", async () => {
    const refused = (task) => fails(task, "policy_denied", "Error: usher's portal is never a target");
    await done(`[FETCH] ${at("one.app", "/me")}`);
    await refused(`[FETCH] ${at("one.app", "/marked")}`);
    await refused(`[DOWNLOAD] ${at("app", `/go?to=${at("two.app", "/marked")}`)}`);
    await refused(`[OPEN] ${at("three.app", "/tagged")}`);
    await browser.open(at("four.app", "/marked"));
    await refused("[DOM]");

    await browser.open(at("five.app", "/private"));
    await done("[JS] 1", "1");
    await browser.open(at("five.app", "/tagged"));
    await done("[TABS]", /^\(no tabs\)/);
    for (const task of ["[CLICK] button", "[SHOT]", "[CLOSE]", "[JS@/private] 1"]) await refused(task);

    await refused(`[FETCH] ${url}/healthz`);
    await refused(`[OPEN] http://six.app.localhost:${new URL(url).port}/healthz`);
  });

  test("the popup has no accessibility fault, light or dark", async () => {
    const popup = await browser.popup();
    const id = await bus.submit(`[FETCH] ${at("asking", "/me")}`);
    await popup.getByRole("button", { name: "Just once" }).waitFor();
    await popup.evaluate(readFileSync(new URL("../../node_modules/axe-core/axe.min.js", import.meta.url), "utf8"));
    await popup.getByRole("tab", { name: "Tasks" }).focus();
    for (const tab of ["Sites", "Connection", "Tasks"]) {
      await popup.keyboard.press("ArrowRight");
      await popup.getByRole("tabpanel", { name: tab }).waitFor();
      for (const colorScheme of ["light", "dark"]) {
        await popup.emulateMedia({ colorScheme });
        const { violations } = await popup.evaluate(() => globalThis.axe.run());
        assert.deepEqual(violations.map((v) => `${v.id}: ${v.nodes[0].html}`), []);
      }
    }
    await bus.api(`task/${id}/cancel`, {});
    await popup.getByRole("button", { name: "Just once" }).waitFor({ state: "detached" });
  });
}
