// What the person is shown: the popup's state, the toolbar badge, and a notification for each site that waits.
import { choices, questions } from './consent.js';
import { link } from './link.js';
import { feed } from './runner.js';
import { settings } from './settings.js';

/** Everything that the popup draws. It holds no token. */
export function view() {
  const { secret, brainToken, ...connection } = settings.connection;
  const waiting = new Set([...questions].map(({ task }) => task.key));
  /** @param {'allow' | 'deny'} list */
  const sites = (list) => [
    ...choices[list].map((text) => ({ list, text, preset: false })),
    ...settings.preset[list].map(({ text }) => ({ list, text, preset: true })),
  ];
  return {
    link: { state: link.state, trouble: link.trouble, name: link.name, workKey: link.workKey },
    connection,
    saved: { secret: secret !== '', brainToken: brainToken !== '' },
    paused: choices.paused,
    auto: settings.preset.auto,
    sites: [...sites('allow'), ...sites('deny')],
    questions: [...Map.groupBy(questions, ({ site }) => site)].map(([site, asked]) => ({
      site,
      tasks: asked.map(({ task: { key, summary } }) => ({ key, summary })),
    })),
    feed: feed.map(({ key, at, summary, status, reason, ms }) => ({ key, at, summary, status: waiting.has(key) ? 'waiting' : status, reason, ms })).reverse(),
  };
}

/** @type {Set<string>} */
let announced = new Set();
let badge = '?';

export function signal() {
  const sites = new Set([...questions].map(({ site }) => site));
  for (const site of announced.difference(sites)) void chrome.notifications.clear(site);
  for (const site of sites.difference(announced)) {
    const message = `An agent asks to use ${site}. Open usher's extension to answer.`;
    void chrome.notifications.create(site, { type: 'basic', iconUrl: '/ui/icon-128.png', title: 'Allow this site?', message });
  }
  announced = sites;

  const [text, color] = choices.paused ? ['II', '#5b6472'] : sites.size ? [String(sites.size), '#b45309'] : [link.state === 'trouble' ? '!' : '', '#b42318'];
  if (text === badge) return;
  badge = text;
  void chrome.action.setBadgeText({ text });
  void chrome.action.setBadgeBackgroundColor({ color });
}
