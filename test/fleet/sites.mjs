// One server that is every site: http://NAME.localhost:PORT. It records each request.
import { createServer } from "node:http";
import { listen } from "./lend.mjs";

export const PASSWORD = "tr0ub4dor-in-the-field";

const PAGES = {
  "/shop": `<title>Shop</title><h1>Orders</h1><p class=n> one </p><p class=n>two</p><li><a href=/help id=help data-k=v>Help</a></li><a href="/b?x=1">B</a>
    <button id=buy onclick="out.textContent = 'bought ' + event.isTrusted">Buy now</button><p id=out></p>
    <div style="position:relative"><button id=under onclick="out.textContent = 'under ' + event.isTrusted">Under</button><div style="position:absolute;inset:0"></div></div>
    <button id=off disabled>Off</button><button id=ask onclick="confirm('Sure?')">Ask</button><p>Plain words</p>
    <form action=/echo onsubmit="this.via.value = 'event'"><label>Name <input name=who required></label><input type=hidden name=via>
      <select name=size><option value=s>Small<option value=l>Large</select><label><input type=checkbox name=gift checked>Gift</label></form>
    <textarea id=note></textarea><input id=short maxlength=3 aria-label=Short><div id=rich contenteditable>old</div><div id=host></div>
    <script>host.attachShadow({mode: 'closed'}).innerHTML = '<button id=deep onclick="document.title = \\'deep\\'">Deep</button>'</script>`,
  "/steps": `<title>Steps</title><p id=old>Start</p><input name=city>
    <button id=fast onclick="old.remove(); document.body.insertAdjacentHTML('beforeend', '<input placeholder=Zip><button>Next</button><p role=alert>Zip is needed</p>')">Fast</button>
    <button id=slow onclick="this.after('Loading'); fetch('/held').then(() => document.body.insertAdjacentHTML('beforeend', '<p id=late>Arrived</p>'))">Slow</button>`,
  "/login": `<title>Login</title><input id=user value=ada><input id=pw type=password value=${PASSWORD} data-initial-value=${PASSWORD}>
    <input id=shown type=password style="position:fixed;left:0;top:100px;width:300px;height:100px;background:red"><input id=cut type=password maxlength=5>
    <script>shown.value = pw.value; shown.type = 'text'</script>`,
  "/strict": `<title>Strict</title><p>Locked down</p>`,
  "/private": `<title>Private title</title><body style="margin:0;background:red"><p>Private text</p><button onclick="this.textContent = 'Pressed'">Private button</button>`,
  "/tagged": `<meta name="usher-portal"><title>Portal</title><button>Approve</button>`,
};

export async function sites() {
  const requests = [];
  const held = [];
  const server = createServer(async (request, response) => {
    const url = new URL(request.url, `http://${request.headers.host}`);
    const query = Object.fromEntries(url.searchParams);
    requests.push({ site: url.hostname.split(".")[0], path: url.pathname, query, cookie: request.headers.cookie });
    const send = (body, headers = {}, status = 200) => response.writeHead(status, { "Content-Type": "text/html; charset=utf-8", ...headers }).end(body);
    switch (url.pathname) {
      case "/go": return send("", { Location: query.to }, 302);
      case "/loop": return send("", { Location: "/loop" }, 302);
      case "/enter": return send("in", { "Set-Cookie": "sid=mine; HttpOnly; SameSite=Strict" });
      case "/me": return send(`cookie ${request.headers.cookie}`);
      case "/echo": return send(`<title>Sent</title>${url.search.replaceAll("&", " ")}`);
      case "/latin": return send(Buffer.from("café", "latin1"), { "Content-Type": "text/plain; charset=iso-8859-1" });
      case "/long": return send("é".repeat(query.n));
      case "/file": return send(`file for ${request.headers.cookie}`, { "Content-Disposition": "attachment; filename*=UTF-8''r%C3%A9sum%C3%A9.csv" });
      case "/endless": return response.write("x".repeat(5000));
      case "/held": return held.push(() => send("released"));
      case "/framing": return send(`<title>Framing</title><body style="margin:0"><iframe src="${query.src}" style="border:0;width:300px;height:200px"></iframe><button id=own>Own</button>`);
      case "/strict": return send(PAGES["/strict"], { "Content-Security-Policy": "default-src 'none'; require-trusted-types-for 'script'" });
      case "/marked": return send("portal data", { "Content-Type": "text/plain", "X-Usher-Portal": "1" });
      case "/brain/exec": {
        const { prompt } = JSON.parse(Buffer.concat(await request.toArray()));
        const good = request.headers.authorization === "Bearer brainy" && prompt !== "refuse";
        return send(JSON.stringify(good ? { output: `thought about ${prompt}` } : { error: "no" }), {}, good ? 200 : 401);
      }
      default: return PAGES[url.pathname] ? send(PAGES[url.pathname]) : send("nothing here", {}, 404);
    }
  });
  const port = await listen(server);
  return {
    port, requests, held,
    at: (name, path = "") => `http://${name}.localhost:${port}${path}`,
    close: () => server.closeAllConnections(),
  };
}
