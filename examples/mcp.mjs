// Prints the outline of a page that needs a session, with the official MCP client.
// Going to a granted site signs in on the way.
//
//   USHER_TOKEN=TOKEN node mcp.mjs URL
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';

const [url] = process.argv.slice(2);
const server = new URL('/mcp', process.env.USHER_URL ?? 'http://127.0.0.1:7717');
const client = new Client({ name: 'example', version: '1.0.0' });
await client.connect(new StreamableHTTPClientTransport(server, {
  requestInit: { headers: { Authorization: `Bearer ${process.env.USHER_TOKEN}` } },
}));
try {
  const { tools } = await client.listTools();
  console.error(`tools: ${tools.map((tool) => tool.name).join(', ')}`);
  const { structuredContent } = await client.callTool({ name: 'list_sites' });
  console.error(`sites: ${structuredContent.sites.map((site) => site.id).join(', ')}`);

  const page = await client.callTool({ name: 'browser_navigate', arguments: { url } });
  if (page.isError) throw new Error(page.content[0].text);
  console.log(page.content[0].text);
} finally {
  await client.close();
}
