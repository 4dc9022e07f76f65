// npm's official Phoenix client, as a master and as a node.
import assert from "node:assert/strict";
import { Presence, Socket } from "phoenix";
import WebSocket from "ws";
import { eventually, PATIENCE } from "./lend.mjs";

const { url, masterToken, nodeToken } = JSON.parse(process.env.INPUT);
const reply = (push) => new Promise((resolve, reject) => push.receive("ok", resolve).receive("error", reject).receive("timeout", reject));

async function join(token, params) {
  const socket = new Socket(`${url.replace("http", "ws")}/socket`, { transport: WebSocket, params: { token }, timeout: PATIENCE });
  socket.connect();
  const channel = socket.channel("work:WK-1", params);
  const presence = new Presence(channel);
  const next = (event) => new Promise((resolve) => channel.on(event, resolve));
  const names = () => presence.list((name, { metas }) => `${name} ${metas[0].role}`).sort().join();
  return { socket, channel, next, names, joined: await reply(channel.join()) };
}

const boss = await join(masterToken, { agent_name: "boss", role: "orchestrator" });
const hello = boss.next("agent.hello");
const node = await join(nodeToken, { agent_name: "laptop-ab12", role: "executor", capabilities: ["dom"] });
assert.deepEqual(node.joined.presences["laptop-ab12"].metas[0].capabilities, ["dom"]);
assert.equal((await hello).agent, "laptop-ab12");
await eventually(() => [boss, node].every(({ names }) => names() === "boss orchestrator,laptop-ab12 executor"));
await new Promise((resolve) => node.socket.ping(resolve));

const [assigned, progressed, answered] = [node.next("task.assign"), boss.next("task.progress"), boss.next("task.result")];
await reply(boss.channel.push("task.assign", { task_id: "t1", to: "laptop", instructions: "[DOM]", context: { page: 2 } }));
const { from, to, context } = await assigned;
assert.deepEqual([from, to, context], ["boss", "laptop-ab12", { page: 2 }]);
node.channel.push("task.progress", { task_id: "t1", message: "half" });
node.channel.push("task.result", { task_id: "t1", status: "done", output: "text" });
assert.deepEqual([(await progressed).message, (await answered).output, (await answered).from], ["half", "text", "laptop-ab12"]);

const bye = boss.next("agent.bye");
await reply(node.channel.leave());
assert.equal((await bye).agent, "laptop-ab12");
await eventually(() => boss.names() === "boss orchestrator");
for (const { socket } of [boss, node]) socket.disconnect();
