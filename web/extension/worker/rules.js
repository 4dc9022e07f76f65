// Site rules. A bare domain covers its subdomains and, unless it names one, every port. A full origin covers only itself.

/** @typedef {{text: string, host: string, port: string, origin: string}} Rule */

/** The site that a URL belongs to: its origin, or '' where that is not http or https. @param {string | undefined} url */
export function siteOf(url) {
  const origin = URL.parse(url ?? '')?.origin ?? '';
  return /^https?:/.test(origin) ? origin : '';
}

/** A final dot names the same host. @param {URL} url */
const hostOf = (url) => url.hostname.replace(/\.+$/, '');

/** @param {unknown} entry @returns {Rule} */
export function parseRule(entry) {
  const text = typeof entry === 'string' ? entry.trim().replace(/^(https?:\/\/)?\*?\./i, '') : '';
  const exact = text.includes('://');
  const url = URL.parse(exact ? text : `http://${text}`);
  if (!url || !siteOf(url.href) || url.username || hostOf(url).split('.').includes('') || /[*\s]/.test(text)) {
    throw new Error(`${JSON.stringify(entry)} is not a site; write it like example.com`);
  }
  const port = url.port || (!exact && /^[^/]+:80(\/|$)/.test(text) ? '80' : '');
  const host = hostOf(url);
  return { text: exact ? url.origin : host + (port && `:${port}`), host, port, origin: exact ? url.origin : '' };
}

/** Whether the site is at the rule's host or below it, whatever the scheme. @param {Rule} rule @param {string} site */
export function covers(rule, site) {
  const url = new URL(site);
  const port = url.port || (url.protocol === 'https:' ? '443' : '80');
  return `.${hostOf(url)}`.endsWith(`.${rule.host}`) && (!rule.port || rule.port === port);
}

/** @param {Rule} rule @param {string} site */
export const allows = (rule, site) => (rule.origin ? rule.origin === site : covers(rule, site));
