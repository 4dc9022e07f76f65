// [SHOT]: a picture of a tab's viewport, with what a task may not read painted over.
import { permitted } from './consent.js';
import { stillShown, withDevtools } from './devtools.js';
import { safePath, saveFile } from './downloads.js';
import { siteOf } from './rules.js';
import { answered, call, enterTarget } from './tabs.js';
import { Failure, messageOf } from './task.js';

/** @typedef {import('./task.js').Task} Task */
/** @typedef {import('./tabs.js').Doc} Doc */
/** @typedef {{width: number, boxes: number[][], foreign: number[][]}} Covers */

const QUALITY = 80;

/** Without the debugger only the tab in front can be pictured, and it must stay in front. @param {number} tabId */
async function captureFront(tabId) {
  let switched = false;
  const note = () => void (switched = true);
  chrome.tabs.onActivated.addListener(note);
  try {
    const { active, windowId } = await chrome.tabs.get(tabId);
    const image = active && (await chrome.tabs.captureVisibleTab(windowId, { format: 'jpeg', quality: QUALITY }));
    if (!image || switched || !(await chrome.tabs.get(tabId)).active) throw new Error("the tab is not in front, and Chrome's debugger is not available");
    return image;
  } finally {
    chrome.tabs.onActivated.removeListener(note);
  }
}

/** @param {string} image @param {number} width the viewport's, in CSS pixels @param {number[][]} boxes @returns {Promise<string>} */
async function paintOver(image, width, boxes) {
  const bitmap = await createImageBitmap(await (await fetch(image)).blob());
  const canvas = new OffscreenCanvas(bitmap.width, bitmap.height);
  const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (canvas.getContext('2d'));
  pen.drawImage(bitmap, 0, 0);
  pen.scale(bitmap.width / width, bitmap.width / width);
  pen.fillStyle = '#808080';
  for (const [x, y, w, h] of boxes) pen.fillRect(x - 1, y - 1, w + 2, h + 2);
  const reader = new FileReader();
  reader.readAsDataURL(await canvas.convertToBlob({ type: 'image/jpeg', quality: QUALITY / 100 }));
  return new Promise((resolve) => (reader.onload = () => resolve(String(reader.result))));
}

/** The viewport as a JPEG data URL. @param {Task} task @param {Doc} top */
export function capture(task, top) {
  const { tabId } = top;
  return withDevtools(tabId, async (send) => {
    /** @type {Covers} */
    const before = await call(task, top, 'covers');
    const taking = send?.('Page.captureScreenshot', { format: 'jpeg', quality: QUALITY }).then(({ data }) => `data:image/jpeg;base64,${data}`);
    const image = await answered(task, (taking ?? captureFront(tabId)).catch((error) => Promise.reject(new Failure('shot_error', messageOf(error)))));
    if (!(await stillShown(top))) throw new Failure('navigated', 'the page changed while it was pictured');
    /** @type {Covers} */
    const after = await call(task, top, 'covers');
    // A page cannot tell which site another's frame shows, so one that is not allowed hides them all.
    const frames = (await chrome.webNavigation.getAllFrames({ tabId })) ?? [];
    const open = frames.every(({ url }) => !siteOf(url) || permitted(url, task));
    const boxes = [before, after].flatMap((seen) => (open ? seen.boxes : [...seen.boxes, ...seen.foreign]));
    return boxes.length ? paintOver(image, after.width, boxes) : image;
  });
}

/** @param {Task} task @param {string} image @param {string} path @param {string} kind */
export const saveShot = (task, image, path, kind) => saveFile(task, image, path || `webclaw-shots/${kind}-${Date.now()}.jpg`);

/** @param {Task} task */
export async function shot(task) {
  const path = safePath(task.rest);
  const image = await capture(task, await enterTarget(task));
  return { image, output: /^inline$/i.test(path) ? 'screenshot in `image`, not saved' : await saveShot(task, image, path, 'shot') };
}
