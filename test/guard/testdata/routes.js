// Every way for a page to reach an address. Each ends once it has arrived or failed.

const ended = (element) => new Promise((done) => (element.onload = element.onerror = done));
const add = (tag, properties) => document.body.appendChild(Object.assign(document.createElement(tag), properties));
const heard = (port) => new Promise((done) => (port.onmessage = done));
const worker = (to) => `/worker.js?to=${encodeURIComponent(to)}`;

/** Ends when there are no more candidates to come. */
async function gather(server) {
  const peer = new RTCPeerConnection({ iceServers: [{ urls: server, username: "a", credential: "b" }] });
  const over = new Promise((done) => (peer.onicegatheringstatechange = () => peer.iceGatheringState === "complete" && done()));
  peer.createDataChannel("");
  await peer.setLocalDescription();
  await over;
  peer.close();
}

const tcpRoutes = {
  fetch: (to) => fetch(to, { mode: "no-cors" }),
  redirect: (to) => fetch(`/redirect?to=${encodeURIComponent(to)}`, { mode: "no-cors" }),
  image: (to) => ended(add("img", { src: to })),
  script: (to) => ended(add("script", { src: to })),
  prefetch: (to) => ended(add("link", { rel: "prefetch", href: to })),
  iframe: (to) => ended(add("iframe", { src: to })),
  redirectedFrame: (to) => ended(add("iframe", { src: `/redirect?to=${encodeURIComponent(to)}` })),
  async form(to) {
    const frame = add("iframe", { name: `form${Math.random()}` });
    add("form", { action: to, method: "post", target: frame.name }).submit();
    await ended(frame);
  },
  async popup(to) {
    const popup = open(to);
    // Its address can be read only until it has left for another origin, or an error page.
    try {
      while (popup.location.href) await new Promise((next) => setTimeout(next, 10));
    } finally {
      popup.close();
    }
  },
  eventSource: (to) => new Promise((done) => (new EventSource(to).onerror = (e) => done(e.target.close()))),
  webSocket: (to) => new Promise((done) => (new WebSocket(to.replace("http", "ws")).onclose = done)),
  worker: (to) => heard(new Worker(worker(to))),
  sharedWorker: (to) => heard(new SharedWorker(worker(to)).port),
  async serviceWorker(to) {
    const done = heard(new BroadcastChannel(to));
    const registration = await navigator.serviceWorker.register(worker(to), { scope: `/${Math.random()}/` });
    await done;
    await registration.unregister();
  },
};

const udpRoutes = {
  stun: (address) => gather(`stun:${address}`),
  turn: (address) => gather(`turn:${address}?transport=udp`),
  webTransport: (address) => new WebTransport(`https://${address}/`).ready,
};

Object.assign(globalThis, { tcpRoutes, udpRoutes });
