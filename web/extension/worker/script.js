// [JS]: runs a master's code as the page's own.
import { permit } from './consent.js';
import { withDevtools } from './devtools.js';
import { logAction } from './hud.js';
import { answered, enterTarget } from './tabs.js';
import { Failure } from './task.js';

const RUN_MS = 120_000;

/**
 * Runs in the page. Whether eval is forbidden is found out first, so that code never runs twice.
 * @param {string} code
 * @param {string} origin where the code is permitted
 * @returns {Promise<{output?: string, error?: string, forbidden?: boolean} | null>}
 */
async function evaluate(code, origin) {
  if (location.origin !== origin) return null;
  const run = globalThis.eval; // eslint-disable-line no-eval -- running the master's code is the marker's job
  try {
    run('');
  } catch {
    return { forbidden: true };
  }
  try {
    const value = await run(code);
    return { output: typeof value === 'object' ? JSON.stringify(value) : String(value) };
  } catch (error) {
    return { error: String(error) };
  }
}

/** @param {import('./task.js').Task} task */
export async function script(task) {
  if (!task.rest) throw new Failure('bad_args', 'write [JS] code');
  const { tabId, documentId, site, url } = await enterTarget(task);
  // A blank page that a site opened has no origin in its address by which the check above could know it.
  await permit(task, url);
  logAction(tabId, task.summary);
  const running = chrome.scripting.executeScript({
    target: { tabId, documentIds: [documentId] }, world: 'MAIN', injectImmediately: true, func: evaluate, args: [task.rest, site],
  });
  let result = await answered(task, running.then(([frame]) => frame?.result, () => null), RUN_MS);
  if (result?.forbidden) {
    result = await withDevtools(tabId, async (send) => {
      if (!send) throw new Failure('cdp_unavailable', "js blocked by page CSP, and Chrome's debugger is not available");
      task.signal.throwIfAborted();
      const expression = `(${evaluate})(...${JSON.stringify([task.rest, site])})`;
      const sent = send('Runtime.evaluate', { expression, awaitPromise: true, returnByValue: true, allowUnsafeEvalBlockedByCSP: true });
      return answered(task, sent.then((reply) => reply.result.value, () => null), RUN_MS);
    });
  }
  if (!result) throw new Failure('navigated', 'the page changed before the script ended');
  if (result.output === undefined) throw new Failure('js_error', `js error: ${result.error ?? 'the page forbids it'}`);
  return String(result.output);
}
