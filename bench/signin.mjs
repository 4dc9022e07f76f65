// A Playwright script that signs in on a new page, given every selector.
import { launch } from "../test/node/launch.mjs";
import { serve, timed } from "./serve.mjs";

const browser = await launch();
const context = await browser.newContext();

await serve({
  async signIn({ url, user, password, selectors }) {
    await context.clearCookies();
    let page;
    const took = await timed(async () => {
      page = await context.newPage();
      await page.goto(url);
      await page.fill(selectors.user, user);
      await page.fill(selectors.password, password);
      await page.click(selectors.submit);
      await page.waitForSelector(selectors.signedIn, { state: "attached" });
    });
    await page.evaluate(() => localStorage.clear());
    await page.close();
    return took;
  },
});
await browser.close();
