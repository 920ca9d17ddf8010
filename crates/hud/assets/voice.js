// Push to talk. The microphone is open only while the button is held, and the recording is kept nowhere.
"use strict";

(() => {
  const RATE = 16000;
  const LONGEST_MS = 30000;
  /** Each press has a number, and whatever belongs to an earlier one ends. */
  const talk = { press: 0, release: () => {}, hush: () => {} };

  /** @param {string} words */
  function show(words) {
    const status = document.getElementById("talking");
    if (status) status.textContent = words;
  }

  /** @param {string} path @param {BodyInit} body */
  async function post(path, body) {
    const headers = { Accept: "application/json", Authorization: `Bearer ${localStorage.getItem("key")}` };
    const response = await fetch(path, { method: "POST", headers, body });
    if (response.ok) return response;
    const { error } = await response.json();
    throw new Error([error.message, error.hint].filter(Boolean).join(": "));
  }

  /** @param {Promise<unknown>} released @returns {Promise<Blob>} */
  async function record(released) {
    const stream = await navigator.mediaDevices.getUserMedia({ audio: { channelCount: 1, echoCancellation: true } });
    try {
      const recorder = new MediaRecorder(stream);
      const recorded = new Promise((resolve) => recorder.addEventListener("dataavailable", ({ data }) => resolve(data)));
      recorder.start();
      show("Listening");
      await Promise.race([released, new Promise((resolve) => setTimeout(resolve, LONGEST_MS))]);
      recorder.stop();
      return await recorded;
    } finally {
      for (const track of stream.getTracks()) track.stop();
    }
  }

  /** @param {Blob} recording */
  async function toWav(recording) {
    const sound = await new OfflineAudioContext(1, 1, RATE).decodeAudioData(await recording.arrayBuffer());
    const samples = Int16Array.from(sound.getChannelData(0), (sample) => Math.max(-1, Math.min(1, sample)) * 32767);
    const [bytes, words] = [samples.byteLength, (/** @type {number[]} */ ...all) => new Uint32Array(all)];
    // One channel of plain samples, each of 2 bytes and 16 bits.
    const format = words(16, 1 | (1 << 16), RATE, RATE * 2, 2 | (16 << 16));
    return new Blob(["RIFF", words(36 + bytes), "WAVEfmt ", format, "data", words(bytes), samples]);
  }

  /** @param {string[]} sentences @param {number} press */
  async function speak(sentences, press) {
    const audio = new AudioContext();
    const hushed = new Promise((resolve) => (talk.hush = () => resolve(null)));
    /** @type {Promise<unknown>} */
    let playing = Promise.resolve();
    try {
      for (const sentence of sentences) {
        const buffer = await audio.decodeAudioData(await (await post("/api/v1/voice/say", sentence)).arrayBuffer());
        await Promise.race([playing, hushed]);
        if (press !== talk.press) return;
        const source = new AudioBufferSourceNode(audio, { buffer });
        playing = new Promise((resolve) => source.addEventListener("ended", resolve));
        hushed.then(() => source.stop());
        source.connect(audio.destination);
        source.start();
        show("Speaking");
      }
      await Promise.race([playing, hushed]);
    } finally {
      audio.close();
    }
  }

  function interrupt() {
    talk.press += 1;
    talk.release();
    talk.hush();
    show("");
  }

  async function converse() {
    interrupt();
    const press = talk.press;
    try {
      const released = new Promise((resolve) => (talk.release = () => resolve(null)));
      await post("/api/v1/voice/press", "");
      const recording = await record(released);
      if (press !== talk.press) return;
      if (!recording.size) return show("Hold the button while you speak.");
      show("Thinking");
      const { result } = await (await post(`/api/v1/voice/hear${location.search}`, await toWav(recording))).json();
      if (press === talk.press) await speak(result.spoken, press);
      if (press === talk.press) show(result.utterances.length ? `Heard: ${result.utterances[0].heard}` : "No speech was heard.");
    } catch (error) {
      if (press === talk.press) show(error instanceof Error ? error.message : "That did not work.");
    }
  }

  /** @param {Event} event */
  const isTalk = ({ target }) => target instanceof Element && target.id === "talk";
  /** @param {KeyboardEvent} event */
  const isTalkKey = (event) => isTalk(event) && [" ", "Enter"].includes(event.key) && !event.repeat;
  document.addEventListener("pointerdown", (event) => isTalk(event) && converse());
  document.addEventListener("keydown", (event) => isTalkKey(event) && converse());
  for (const name of ["pointerup", "pointercancel", "keyup", "blur"]) addEventListener(name, () => talk.release());
  document.addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.closest("#stop, [data-command=listen]")) interrupt();
  });
})();
