// A Chromium of Playwright's own, without usher, for controls and benchmarks.
import { chromium } from "playwright-core";

/** Flags that keep a browser on loopback. */
export const contained = [
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE *.localhost",
  "--no-proxy-server",
  "--disable-quic",
];

export const launch = () => chromium.launch({ executablePath: process.env.CHROME, args: contained });
