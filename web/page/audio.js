// A document's ears and microphone during a voice call. It runs in the page's
// own world, since it must stand in for the page's APIs, and so it holds nothing
// that the page may not have. Sound crosses as base64 of 16-bit mono PCM.

/** @typedef {{send: (message: string) => void, rate: number}} VoiceCall */

var usherAudio = (() => {
  /**
   * Replaces a method, keeping its name and length.
   * @param {any} owner
   * @param {string} name
   * @param {(self: any, args: any[], native: () => any) => any} instead
   */
  function wrap(owner, name, instead) {
    if (!owner?.[name]) return;
    owner[name] = new Proxy(owner[name], {
      apply: (method, self, args) => instead(self, args, () => Reflect.apply(method, self, args)),
    });
  }

  /**
   * A context that keeps time without opening a sound device.
   * @param {number} sampleRate
   */
  function silentContext(sampleRate) {
    return new AudioContext(/** @type {AudioContextOptions} */ ({ sampleRate, sinkId: { type: "none" } }));
  }

  /** Sets the document up, once for all calls, so that a microphone opened in one works in the next. */
  function install() {
    /** @type {VoiceCall | undefined} */
    let call;
    let callName = "";
    const ears = usherHearing.install();
    const microphone = usherMicrophone.install(() => call);
    return {
      /**
       * @param {string} name of the binding that leads to usher
       * @param {number} rate
       */
      start(name, rate) {
        const send = Reflect.get(globalThis, name);
        if (!send) return;
        Reflect.deleteProperty(globalThis, name);
        [call, callName] = [{ send, rate }, name];
        ears.start(call);
        microphone.start(call);
      },
      /** @param {string} name */
      stop(name) {
        if (name !== callName) return;
        call = undefined;
        ears.stop();
      },
      speak: microphone.speak,
    };
  }

  return { install, wrap, silentContext };
})();
