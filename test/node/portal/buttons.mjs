// What a person tells a paused run: "Continue" and "I am signed in". And what a capture keeps from them.
import assert from "node:assert/strict";
import { call, clickView, open, page, press, see, seeColour, signIn, visit } from "./visitor.mjs";

/** Has the agent call a tool that pauses, and opens its take-over. result is what the agent gets in the end. */
async function takeOver(site, reason, tool, args) {
  const asked = await call(tool, args);
  assert.equal(`${asked.status}/${asked.reason}`, `awaiting_approval/${reason}`);
  await open(`/takeover/${site}`, "Take over");
  await seeColour("red");
  return { result: () => settled(asked) };
}

/** Follows a call through its pauses, since each new reason is a new request. */
async function settled(answer) {
  for (let pauses = 0; answer.status === "awaiting_approval" && pauses < 2; pauses++) {
    answer = await call("get_approval_status", { approval_id: answer.approvalId, wait: 60 });
  }
  return answer.reason ?? answer.status;
}

async function goingOn() {
  const { result } = await takeOver("riddle", "unrecognised_page", "request_fill", { binding_id: "riddle" });
  await press("Continue"); // says nothing about the challenge on the next page
  await see("looking at the page again");
  await clickView(150, 130);
  await see("proof that a person is there");
  await seeColour("green");
  await clickView(150, 130);
  await seeColour("blue");
  await press("Continue");
  assert.equal(await result(), "filled");
}

async function signedIn() {
  await open("/sites/quiet", "No password");
  await press("Sign in by hand");
  await seeColour("red");
  await clickView(150, 130);
  await seeColour("green");
  await press("I am signed in");
  await see(/Signed in (just now|\w+ ago)/);
  assert.equal((await call("request_fill", { binding_id: "quiet" })).status, "filled");
}

async function capturing() {
  const { result } = await takeOver("key", "captcha", "begin_credential_capture", { site_id: "key" });
  await page.evaluate(() => {
    const pictures = document.querySelector(".showing canvas").getContext("2d");
    self.seen = new Set();
    const look = () => {
      const [red, , blue] = pictures.getImageData(4, 4, 1, 1).data;
      if (Math.abs(red - blue) > 128) self.seen.add(red > blue ? "the challenge" : "the key");
    };
    look();
    setInterval(look, 20);
  });
  await clickView(150, 130);
  assert.equal(await result(), "captured");
  assert.deepEqual(await page.evaluate(() => [...self.seen]), ["the challenge"]);
}

await visit(async () => {
  await signIn();
  for (const part of [capturing, signedIn, goingOn]) await part();
});
