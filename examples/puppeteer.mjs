// Prints a page that needs a session with stock Puppeteer. Nothing here knows of
// usher but the address: ?site= gives the connection a context that is signed in.
//
//   CDP_URL=ws://127.0.0.1:7717/cdp/TOKEN node puppeteer.mjs SITE URL
import puppeteer from 'puppeteer-core';

const [site, url] = process.argv.slice(2);
const browser = await puppeteer.connect({ browserWSEndpoint: `${process.env.CDP_URL}?site=${encodeURIComponent(site)}` });
try {
  const page = await browser.newPage();
  await page.goto(url);
  console.log(await page.$eval('body', (body) => body.innerText));
} finally {
  await browser.disconnect();
}
