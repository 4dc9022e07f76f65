// Makes one request from the browser, for a site that answers no other client.
var usherRequest = (() => {
  /** @typedef {{toBase64(): string}} Bytes */

  /**
   * Bodies travel as base64. The status and headers are read by usher itself, since script cannot see a redirect's.
   * @param {{url: string, method: string, headers: [string, string][], body: string, limit: number}} request
   */
  async function send({ url, method, headers, body, limit }) {
    const sent = body ? Reflect.get(Uint8Array, 'fromBase64')(body) : undefined;
    const response = await fetch(url, { method, headers, body: sent, redirect: 'manual', cache: 'no-store', credentials: 'include' });
    const parts = [];
    const reader = response.body?.getReader();
    for (let size = 0; reader && size <= limit; ) {
      const { value } = await reader.read();
      if (!value) break;
      parts.push(value);
      size += value.length;
    }
    const bytes = new Uint8Array(await new Blob(parts).slice(0, limit + 1).arrayBuffer());
    return /** @type {Bytes} */ (/** @type {unknown} */ (bytes)).toBase64();
  }

  return { send };
})();
