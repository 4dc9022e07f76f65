// The table of markers. Text that starts with none goes to the brain.
import { click, clickText, fill, submit } from './actions.js';
import { diff, snap } from './diff.js';
import { cancelDownload, download, downloadState } from './downloads.js';
import { askBrain, fetchText } from './fetching.js';
import { hud, say } from './hud.js';
import { close, listTabs, open } from './opening.js';
import { outline } from './outline.js';
import { attributes, links, readText, wait } from './reads.js';
import { script } from './script.js';
import { shot } from './shots.js';
import { Failure } from './task.js';

/** @typedef {(task: import('./task.js').Task) => Promise<import('./task.js').Answer>} Run */

/** @type {Map<string, Run>} */
const MARKERS = new Map(Object.entries({
  FETCH: fetchText,
  DOWNLOAD: download,
  'DOWNLOAD?': downloadState,
  CANCEL: cancelDownload,
  DOM: readText,
  LINKS: links,
  ATTR: attributes,
  WAIT: wait,
  OUTLINE: outline,
  SNAPSHOT: outline,
  SNAP: snap,
  DIFF: diff,
  SHOT: shot,
  SCREENSHOT: shot,
  TABS: listTabs,
  OPEN: open,
  CLOSE: close,
  CLICK: click,
  CLICKTEXT: clickText,
  FILL: fill('filled', ''),
  TYPE: fill('typed', ' (trusted)'),
  SUBMIT: submit,
  JS: script,
  HUD: hud,
  SAY: say,
}));

/** @param {string} text @returns {{run: Run, target: string, rest: string, summary: string}} */
export function parse(text) {
  const [, word, target = '', rest] = /^\[([a-z]+\??)(?:@([^\]]*))?\]\s*(.*)$/is.exec(text) ?? [];
  if (!word) return { run: askBrain, target, rest: text, summary: 'Free text, for the brain' };
  const marker = word.toUpperCase();
  const unknown = () => Promise.reject(new Failure('unknown_marker', `there is no [${marker}]; the markers are ${[...MARKERS.keys()].join(', ')}`));
  // A value to type, alone or in a script, may be a password.
  const shown = marker === 'JS' || !MARKERS.has(marker) ? '' : rest.split(/\n| = /, 1)[0];
  return { run: MARKERS.get(marker) ?? unknown, target: target.trim(), rest, summary: `${marker} ${shown || target}`.trim().slice(0, 200) };
}
