// The OpenID provider through which people sign in to usher. It prints its issuer, and takes anyone's word for who they are.
import { once } from "node:events";
import { createServer } from "node:http";

// It warns of its in-memory store and development keys, which is what a test wants.
console.warn = console.info = () => {};
const { default: Provider } = await import("oidc-provider");

const { callback, secret } = JSON.parse(process.env.INPUT);
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const provider = new Provider(issuer, {
  clients: [{ client_id: "usher", client_secret: secret, redirect_uris: [callback] }],
  cookies: { keys: ["for tests only"] },
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
  async loadExistingGrant({ oidc }) { // nobody is asked for consent
    const grant = new provider.Grant({ accountId: oidc.session.accountId, clientId: "usher" });
    grant.addOIDCScope("openid");
    await grant.save();
    return grant;
  },
});

const protocol = provider.callback();
server.on("request", (request, response) => {
  if (!request.url.startsWith("/interaction/")) return protocol(request, response);
  const accountId = new URL(request.url, issuer).searchParams.get("account");
  if (accountId) return provider.interactionFinished(request, response, { login: { accountId } });
  response.writeHead(200, { "Content-Type": "text/html" }).end("<form><label>Account <input name=account></label></form>");
});
console.log(issuer);
