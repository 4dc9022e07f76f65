// The extension through trouble: set up in its popup, on a bus that behaves as DureClaw's, and with its worker stopped.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, test } from "node:test";
import { WebSocketServer } from "ws";
import { eventually, lend, listen, master } from "./lend.mjs";
import { sites } from "./sites.mjs";

const { extension, url, masterToken, nodeToken } = JSON.parse(process.env.INPUT);
const web = await sites();
const { at } = web;
const hits = (tag) => web.requests.filter((r) => r.query.tag === tag).length;
writeFileSync(join(extension, "config.local.json"), JSON.stringify({ policy: { mode: "auto" } }));
const browser = await lend(extension);
const popup = await browser.popup();
after(() => browser.close().then(web.close));

async function configure(fields) {
  for (const [label, value] of Object.entries(fields)) await popup.getByLabel(label, { exact: true }).fill(value);
  await popup.getByRole("button", { name: "Save and connect" }).click();
}

test("on DureClaw's bus", async (t) => {
  // It sends every task to every member, knows no acks, and keeps nothing.
  const state = { up: true, frames: [] };
  const server = createServer((_, response) => response.end(JSON.stringify({ work_key: "LN-1" })));
  const sockets = new WebSocketServer({ server, verifyClient: ({ req }) => state.up && req.url === "/socket/websocket?vsn=2.0.0&token=a%2Bb%2F" });
  sockets.on("connection", (socket) => socket.on("message", (data) => {
    const [joinRef, ref, topic, event, payload] = JSON.parse(data);
    state.frames.push({ topic, event, ...payload });
    const reply = event === "task.ack" ? { status: "error", response: { reason: "unknown_event" } } : { status: "ok", response: {} };
    socket.send(JSON.stringify([joinRef, ref, topic, "phx_reply", reply]));
  }));
  const assign = (task) => sockets.clients.forEach((socket) => socket.send(JSON.stringify([null, null, "work:LN-1", "task.assign", task])));
  const sent = (event, id) => state.frames.filter((f) => f.event === event && f.task_id === id);
  const result = (id) => eventually(() => sent("task.result", id)[0]);

  await popup.getByText("Not set up").waitFor();
  await configure({ Address: `127.0.0.1:${await listen(server)}`, Token: "a+b/", Name: "webclaw@chrome" });
  await popup.getByText("Connected", { exact: true }).waitFor();
  const [{ topic, agent_name: name, role }] = state.frames;
  assert.match(`${topic} ${name} ${role}`, /^work:LN-1 webclaw@chrome-[0-9a-z]{4} executor$/);

  await t.test("it takes only its own tasks, and a redelivered one once", async () => {
    assign({ task_id: "other", to: "builder@mac", instructions: `[FETCH] ${at("app", "/me?tag=other")}` });
    const task = { task_id: "t1", to: name, from: "boss", instructions: `[FETCH] ${at("app", "/me?tag=once")}` };
    assign(task);
    assign(task);
    const { to, from, status } = await result("t1");
    assert.deepEqual([to, from, status], ["boss", name, "done"]);
    assign(task);
    await eventually(() => sent("task.ack", "t1").length === 3);
    assign({ task_id: "t2", to: null, instructions: "no brain here" });
    assert.equal((await result("t2")).reason, "no_brain");
    assert.deepEqual([hits("once"), hits("other"), sent("task.result", "t1").length], [1, 0, 1]);
  });

  await t.test("a result made offline is delivered later, also by a later worker", async () => {
    const task = { task_id: "t3", to: "broadcast", instructions: `[FETCH] ${at("app", "/held?tag=offline")}` };
    assign(task);
    const release = await eventually(() => web.held.pop());
    state.up = false;
    sockets.clients.forEach((socket) => socket.terminate());
    await popup.getByText("Not connected").waitFor();
    release();
    await popup.getByRole("tab", { name: "Tasks" }).click();
    await popup.getByRole("listitem").filter({ hasText: "offline" }).getByRole("img", { name: "done" }).waitFor();
    await browser.stopWorker();
    state.up = true;
    assert.deepEqual([(await result("t3")).output, (await result("t3")).from], ["released", name]);
    assign(task);
    await eventually(() => sent("task.ack", "t3").length === 2);
    assert.equal(hits("offline"), 1);
  });
});

test("on usher's bus, a stopped worker rejoins by itself", async () => {
  const bus = master(url, masterToken, "laptop");
  await popup.getByRole("tab", { name: "Connection" }).click();
  await configure({ Address: url, Token: "nt_wrong", Name: "" });
  await popup.getByText("The bus refuses this token").waitFor();
  await configure({ Token: ` ${nodeToken} ` });
  await popup.getByText(/^as laptop-\w{4} on default$/).waitFor();
  const { agents: [before] } = await bus.api("presence");
  // The same alarm, sooner: half a minute is the least that Chrome allows a packed extension.
  assert.equal((await popup.evaluate("chrome.alarms.get('wake')")).periodInMinutes, 0.5);
  await popup.evaluate("chrome.alarms.create('wake', { periodInMinutes: 2 / 60 })");
  await popup.close();

  const begun = await bus.submit(`[FETCH] ${at("app", "/held?tag=begun")}`);
  await eventually(async () => web.held.length && (await bus.api(`task/${begun}`)).status === "running");
  await browser.stopWorker();
  await eventually(async () => (await bus.api("presence")).agents[0]?.phx_ref !== before.phx_ref);
  // Nothing but its alarm wakes it now.
  assert.equal((await bus.run(`[FETCH] ${at("app", "/me")}`)).from, before.name);
  assert.deepEqual([(await bus.result(begun)).reason, hits("begun")], ["interrupted", 1]);
});
