// Gives one document a microphone that carries the agent's voice. No permission
// is granted, so the machine's own devices stay closed. See audio.js.
var usherMicrophone = (() => {
  /** Seconds of sound held back to ride out late frames, and the most that may wait. */
  const [lead, mostWaiting] = [0.08, 1];
  const device = { deviceId: "default", groupId: "voice", kind: "audioinput", label: "Default Microphone" };
  /** @type {GainNode | undefined} Made when the page first asks. */
  let voice;
  let next = 0;

  /**
   * Makes an object answer with other values, without changing its type.
   * @template T
   * @param {T} object
   * @param {object} values
   */
  function showing(object, values) {
    for (const [name, value] of Object.entries(values)) Object.defineProperty(object, name, { value, configurable: true, writable: true });
    return object;
  }

  /**
   * @param {MediaStreamTrack} track
   * @returns {MediaStreamTrack}
   */
  function asDevice(track) {
    const settings = { ...track.getSettings(), deviceId: device.deviceId, groupId: device.groupId };
    return showing(track, {
      label: device.label,
      getSettings: () => ({ ...settings }),
      applyConstraints: async () => {},
      clone: () => asDevice(MediaStreamTrack.prototype.clone.call(track)),
    });
  }

  /** @param {VoiceCall} call */
  function open(call) {
    try {
      voice ??= usherAudio.silentContext(call.rate).createGain();
      const output = new MediaStreamAudioDestinationNode(/** @type {AudioContext} */ (voice.context), { channelCount: 1 });
      voice.connect(output);
      call.send("listening");
      return asDevice(output.stream.getTracks()[0]);
    } catch (error) {
      call.send("playback_failed");
      throw error;
    }
  }

  /**
   * @param {string} base64
   * @param {number} rate
   */
  function speak(base64, rate) {
    if (!voice) return;
    const { context } = voice;
    if (next < context.currentTime) next = context.currentTime + lead;
    if (next > context.currentTime + mostWaiting) return;
    const samples = new Int16Array(Uint8Array.from(atob(base64), (c) => c.charCodeAt(0)).buffer);
    const buffer = context.createBuffer(1, samples.length, rate);
    buffer.copyToChannel(Float32Array.from(samples, (sample) => sample / 32768), 0);
    const source = new AudioBufferSourceNode(context, { buffer });
    source.connect(voice);
    // A start between two samples would be interpolated, and click.
    source.start(Math.round(next * context.sampleRate) / context.sampleRate);
    next += buffer.duration;
  }

  /** @param {() => VoiceCall | undefined} current */
  function install(current) {
    // A frame that its parent has not allowed a microphone gets the browser's own refusal.
    const offered = () => (Reflect.get(document, "featurePolicy")?.allowsFeature("microphone") === false ? undefined : current());
    const devices = globalThis.MediaDevices?.prototype;
    const nativeMedia = devices?.getUserMedia;

    usherAudio.wrap(devices, "getUserMedia", async (self, [wanted], native) => {
      const call = offered();
      if (!call || !wanted?.audio) return native();
      const stream = wanted.video ? await nativeMedia.call(self, { video: wanted.video }) : new MediaStream();
      stream.addTrack(open(call));
      return stream;
    });
    for (const name of ["getUserMedia", "webkitGetUserMedia"]) {
      usherAudio.wrap(Navigator.prototype, name, (self, [wanted, done, failed]) => void self.mediaDevices.getUserMedia(wanted).then(done, failed));
    }
    usherAudio.wrap(devices, "enumerateDevices", async (_self, _args, native) => {
      /** @type {MediaDeviceInfo[]} */
      const real = await native();
      if (!offered()) return real;
      const info = showing(Object.create(InputDeviceInfo.prototype), { ...device, toJSON: () => ({ ...device }), getCapabilities: () => ({}) });
      return [info, ...real.filter(({ kind }) => kind !== device.kind)];
    });
    usherAudio.wrap(globalThis.Permissions?.prototype, "query", async (_self, [asked], native) => {
      const status = await native();
      return asked.name === "microphone" && offered() ? showing(status, { state: "granted" }) : status;
    });

    return {
      /** @param {VoiceCall} call */
      start(call) {
        if (voice) call.send("listening");
        navigator.mediaDevices?.dispatchEvent(new Event("devicechange"));
      },
      speak,
    };
  }

  return { install };
})();
