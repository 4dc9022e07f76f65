// What a person has put into password fields, so that it can be kept out of a session.
var usherTyped = (() => {
  /** Every field that has ever held a password: "show password" changes the type. @type {Set<HTMLInputElement>} */
  const fields = new Set();

  /** @param {HTMLInputElement} el */
  const masked = (el) =>
    el.type === 'password' || /password/.test(el.autocomplete) ||
    !['', 'none'].includes(getComputedStyle(el).getPropertyValue('-webkit-text-security'));

  /**
   * The value of each such field once text has been typed, in an order that only grows.
   * Asking first matters, since a page may send and clear a field at its last character.
   * @param {string} text
   * @param {boolean} hide keeps "show password" from showing one that came from the vault
   * @returns {string[]}
   */
  function after(text, hide) {
    for (const el of usherDom.all('input')) {
      if (el instanceof HTMLInputElement && masked(el)) fields.add(el);
    }
    const focused = usherDom.active();
    const values = [''];
    for (const el of fields) {
      if (hide) el.style.setProperty('-webkit-text-security', 'disc', 'important');
      let value = el.value;
      if (text && el === focused) {
        value = value.slice(0, el.selectionStart ?? value.length) + text + value.slice(el.selectionEnd ?? value.length);
      }
      // A row of boxes is one value. Its characters alone would be found in every cookie.
      if (el.maxLength === 1) values[0] += value;
      else values.push(el.maxLength > 0 ? value.slice(0, el.maxLength) : value);
    }
    return values;
  }

  return { after };
})();
