// Settings come from config.local.json in the extension's folder; what the person saved in the popup wins.
import { parseRule } from './rules.js';
import { messageOf } from './task.js';

const CONNECTION = /** @type {const} */ (['bus', 'secret', 'workKey', 'name', 'brainUrl', 'brainToken']);

/** @typedef {Record<typeof CONNECTION[number], string>} Connection */
/** @typedef {import('./rules.js').Rule} Rule */

export const settings = {
  connection: pick({}),
  /** Tells this profile from others that share a name. */
  suffix: '',
  role: 'executor',
  machine: 'browser',
  caps: /** @type {string[]} */ ([]),
  cdp: true,
  preset: { auto: false, allow: /** @type {Rule[]} */ ([]), deny: /** @type {Rule[]} */ ([]) },
  /** What is wrong with the file. Its deny list is then unknown, so the node does not join. */
  fault: '',
};

/** @param {Record<string, unknown>} from @returns {Connection} */
function pick(from) {
  return /** @type {Connection} */ (Object.fromEntries(CONNECTION.map((key) => [key, String(from[key] ?? '').trim()])));
}

/** @returns {Promise<Record<string, any>>} */
async function readFile() {
  const response = await fetch('/config.local.json').catch(() => null);
  if (!response) return {};
  const bytes = new Uint8Array(await response.arrayBuffer());
  const text = new TextDecoder({ 0xff: 'utf-16le', 0xfe: 'utf-16be' }[bytes[0]]).decode(bytes);
  try {
    return { ...JSON.parse(text.trim() || '{}') };
  } catch (error) {
    // The parser's own message may quote the token.
    throw new Error(`not valid JSON${/\(line \d+ column \d+\)/.exec(messageOf(error))?.[0].replace('(', ' (') ?? ''}`, { cause: error });
  }
}

/** @param {Record<string, unknown>} policy */
function parsePolicy({ mode = 'ask', allow = [], deny = [], audit: _audit, confirmRisky, ...unknown }) {
  const [stray] = Object.keys(unknown);
  if (stray) throw new Error(`policy has no key "${stray}", only mode, allow and deny`);
  if (confirmRisky) throw new Error('usher has no policy.confirmRisky; remove it, and allow only sites where that is safe');
  if (mode !== 'ask' && mode !== 'auto') throw new Error('policy.mode must be "ask" or "auto"');
  return { auto: mode === 'auto', allow: [allow].flat().map(parseRule), deny: [deny].flat().map(parseRule) };
}

/** Whether Chrome's debugger may be used. "minimal" is webclaw's. @param {unknown} value */
function parseCDP(value) {
  if (value !== 'auto' && value !== 'minimal' && value !== 'off') throw new Error('cdp must be "auto" or "off"');
  return value !== 'off';
}

export async function loadSettings() {
  /** @type {{connection?: Connection, suffix?: string}} */
  const saved = await chrome.storage.local.get(['connection', 'suffix']);
  settings.suffix = saved.suffix ?? crypto.getRandomValues(new Uint32Array(1))[0].toString(36).padStart(4, '0').slice(-4);
  if (!saved.suffix) await chrome.storage.local.set({ suffix: settings.suffix });
  try {
    const file = await readFile();
    Object.assign(settings, {
      connection: pick({ ...file, ...saved.connection }),
      role: String(file.role || 'executor'),
      machine: String(file.machine || 'browser'),
      caps: Array.isArray(file.caps) ? file.caps.map(String) : 'browser fetch download dom click form js tabs outline'.split(' '),
      cdp: parseCDP(file.cdp ?? 'auto'),
      preset: parsePolicy(file.policy ?? {}),
      fault: '',
    });
  } catch (error) {
    settings.fault = `config.local.json: ${messageOf(error)}`;
  }
}

/** The bus's address, for plain requests. A bare host:port is not encrypted, as in webclaw; a bare host is. @param {string} bus */
export function busURL(bus) {
  const full = bus.includes('://') ? bus.replace(/^ws/i, 'http') : `${/:\d+(\/|$)/.test(bus) && !/:443\b/.test(bus) ? 'http' : 'https'}://${bus}`;
  const url = URL.parse(full);
  if (!url || !/^https?:$/.test(url.protocol) || /\s/.test(bus)) throw new Error('Write the address like 127.0.0.1:7717 or wss://usher.example.com');
  return url.origin + url.pathname.replace(/\/(socket(\/websocket)?\/?)?$/, '');
}

/** Saves the popup's form. A token left blank stays, unless its address changed: it is never sent anywhere new. @param {Record<string, unknown>} form */
export async function saveConnection(form) {
  const [next, old] = [pick(form), settings.connection];
  if (next.bus) busURL(next.bus);
  if (next.bus === old.bus) next.secret ||= old.secret;
  if (next.brainUrl === old.brainUrl) next.brainToken ||= old.brainToken;
  await chrome.storage.local.set({ connection: next });
  await loadSettings();
}
