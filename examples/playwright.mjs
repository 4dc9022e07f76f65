// Signs in to a site with stock Playwright, then prints a page that needs the session.
//
//   CDP_URL=ws://127.0.0.1:7717/cdp/TOKEN node playwright.mjs SITE URL
import { chromium } from 'playwright-core';

const [site, url] = process.argv.slice(2);
const browser = await chromium.connectOverCDP(process.env.CDP_URL);
try {
  const context = browser.contexts()[0];
  const page = await context.newPage();

  // The script names the site. usher types the password in a browser of its own.
  const usher = await context.newCDPSession(page);
  const result = await usher.send('Usher.call', { tool: 'request_fill', args: { binding_id: site } });
  if (result.status !== 'filled') throw new Error(`not signed in: ${result.status}, ${result.reason}`);

  await page.goto(url);
  console.log(await page.innerText('body'));
  await page.close();
} finally {
  await browser.close(); // ends this connection only
}
