// Runs in every page, reads no value and sends nothing. It notes which fields are password fields while they still are,
// since a "show password" button turns one into plain text. page/roles.js consults the same set.
(() => {
  const fields = new WeakSet();
  Reflect.set(globalThis, 'usherPasswordFields', fields);

  new MutationObserver((records) => {
    for (const { target, oldValue } of records) if (oldValue?.toLowerCase() === 'password') fields.add(target);
  }).observe(document, { subtree: true, attributeFilter: ['type'], attributeOldValue: true });

  // The observer does not see into shadow roots, but a field there is focused or filled before it is shown.
  for (const type of ['focusin', 'input']) {
    addEventListener(type, (event) => {
      const [el] = event.composedPath();
      if (el instanceof HTMLInputElement && el.type === 'password') fields.add(el);
    }, true);
  }
})();
