// Reaching the server. The visit's token is kept in localStorage, which unlike a
// cookie belongs to this port alone, and goes out only where this file sends it.

const token = () => localStorage.getItem('visit') ?? '';

/** @param {string} fresh */
export const keepToken = (fresh) => localStorage.setItem('visit', fresh);

/**
 * @param {string} path
 * @param {BodyInit} [body] makes it a POST
 */
export const ask = (path, body) =>
  fetch(path, { method: body ? 'POST' : 'GET', body, headers: { 'Usher-Visit': token() }, mode: 'same-origin' });

/** @param {string} path */
export function listen(path) {
  const socket = new WebSocket(location.origin.replace('http', 'ws') + path, ['usher', token() || 'none']);
  socket.binaryType = 'arraybuffer';
  return socket;
}
