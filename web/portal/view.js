// The live view: pictures of a tab on a canvas, and in a take-over the person's mouse and keys.
import { notify } from './dom.js';
import { listen } from './server.js';

/** @typedef {{width: number, height: number}} Size */
/** @typedef {(input: object) => void} Send */

/** @type {Element | null} */
let shown = null;
/** @type {WebSocket | undefined} */
let socket;

/** Connects the page's live view, if it has one, and lets go of any other. @param {Element | null} screen */
export function syncView(screen) {
  if (screen === shown) return;
  shown = screen;
  socket?.close();
  if (!screen) return;
  const viewport = { width: 0, height: 0 };
  connect(screen, viewport);
  const keys = screen.querySelector('textarea');
  if (!keys) return;
  /** @type {Send} */
  const send = (input) => {
    if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(input));
  };
  passMouse(canvasOf(screen), keys, viewport, send);
  passKeys(keys, send);
  passToolbar(screen, viewport, send);
}

/** @param {Element} screen */
const canvasOf = (screen) => /** @type {HTMLCanvasElement} */ (screen.querySelector('canvas'));

/**
 * @param {Element} screen
 * @param {Size} viewport is kept at the tab's size
 */
function connect(screen, viewport) {
  const canvas = canvasOf(screen);
  let [received, drawn] = [0, 0];
  socket = listen(`${screen.getAttribute('data-view')}?width=${screen.clientWidth}`);
  socket.onclose = () => setTimeout(() => screen === shown && connect(screen, viewport), 1000);
  socket.onmessage = async ({ data }) => {
    if (typeof data === 'string') return hear(screen, JSON.parse(data));
    const turn = ++received;
    const picture = await createImageBitmap(new Blob([data.slice(4)]));
    if (turn > drawn) {
      drawn = turn;
      const size = new DataView(data);
      [viewport.width, viewport.height] = [size.getUint16(0), size.getUint16(2)];
      if (canvas.width !== picture.width || canvas.height !== picture.height) [canvas.width, canvas.height] = [picture.width, picture.height];
      canvas.getContext('2d')?.drawImage(picture, 0, 0);
      screen.classList.add('showing');
    }
    picture.close();
  };
}

/**
 * @param {Element} screen
 * @param {{notice?: string, address?: string, foreign?: boolean}} news
 */
function hear(screen, { notice, address, foreign }) {
  if (notice) notify(notice);
  const box = screen.querySelector('input');
  if (!address || !box) return;
  box.value = address;
  screen.querySelector('.foreign')?.toggleAttribute('hidden', !foreign);
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {HTMLTextAreaElement} keys
 * @param {Size} viewport
 * @param {Send} send
 */
function passMouse(canvas, keys, viewport, send) {
  /**
   * @param {string} type
   * @param {MouseEvent} event
   * @param {object} [more]
   */
  function pass(type, event, more) {
    const box = canvas.getBoundingClientRect();
    const x = ((event.clientX - box.left) / box.width) * viewport.width;
    const y = ((event.clientY - box.top) / box.height) * viewport.height;
    const modifiers = Number(event.altKey) + 2 * Number(event.ctrlKey) + 4 * Number(event.metaKey) + 8 * Number(event.shiftKey);
    send({ mouse: { type, x, y, buttons: event.buttons & 1, modifiers, ...more } });
  }
  // Pointer events cover fingers too, but do not count clicks.
  let clickCount = 0;
  let last = { at: -Infinity, x: 0, y: 0 };
  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    const again = event.timeStamp - last.at < 400 && Math.hypot(event.clientX - last.x, event.clientY - last.y) < 5;
    clickCount = again ? clickCount + 1 : 1;
    last = { at: event.timeStamp, x: event.clientX, y: event.clientY };
    canvas.setPointerCapture(event.pointerId);
    pass('mousePressed', event, { clickCount });
  };
  canvas.onpointerup = (event) => void (event.button === 0 && pass('mouseReleased', event, { clickCount }));
  canvas.onpointermove = (event) => pass('mouseMoved', event);
  canvas.onmousedown = (event) => {
    event.preventDefault();
    keys.focus({ preventScroll: true });
  };
  canvas.addEventListener('wheel', (event) => {
    event.preventDefault();
    pass('mouseWheel', event, { deltaX: event.deltaX, deltaY: event.deltaY });
  }, { passive: false });
}

const named = /^(Enter|Tab|Backspace|Delete|Home|End|Page(Up|Down)|Arrow\w+)$/;

/**
 * Keys go as keys. What a paste, an input method or a phone's keyboard makes goes as text.
 * @param {HTMLTextAreaElement} keys
 * @param {Send} send
 */
function passKeys(keys, send) {
  keys.onkeydown = (event) => {
    const { key } = event;
    const command = (event.ctrlKey || event.metaKey) && !event.getModifierState('AltGraph');
    if (event.isComposing) return;
    if (key === 'Escape') return document.querySelector('main')?.focus({ preventScroll: true });
    if (key.length === 1 && !command) send({ key });
    else if (named.test(key) || (command && /^[az]$/.test(key))) send({ key: (command ? 'ControlOrMeta+' : '') + (event.shiftKey ? 'Shift+' : '') + key });
    else return;
    event.preventDefault();
  };
  const flush = () => {
    if (keys.value) send({ text: keys.value.slice(0, 20_000) });
    keys.value = '';
  };
  keys.oninput = (event) => /** @type {InputEvent} */ (event).isComposing || flush();
  keys.addEventListener('compositionend', flush);
}

/**
 * @param {Element} screen
 * @param {Size} viewport
 * @param {Send} send
 */
function passToolbar(screen, viewport, send) {
  const address = /** @type {HTMLInputElement} */ (screen.querySelector('input'));
  address.onkeydown = (event) => void (event.key === 'Enter' && send({ open: address.value.trim() }));
  for (const button of screen.querySelectorAll('button')) {
    const deltaY = Number(button.dataset.scroll);
    button.onclick = () => send(deltaY ? { mouse: { type: 'mouseWheel', x: viewport.width / 2, y: viewport.height / 2, deltaY } } : { back: true });
  }
}
