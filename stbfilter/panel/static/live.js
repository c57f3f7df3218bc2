// The connection on which the daemon tells of changes, and the one way to follow them.

import { live } from "./api.js";

const TOPICS = ["event", "recording", "channel", "filter", "alarm"];
const BEAT_S = 1;
const SILENCE_MS = 5000;
const RETRY_MS = 2000;
const QUIET_MS = 500;
/** A follower keeps the daemon busy for at most a fifth of the time. */
const REST_PER_WORK = 4;
const MOST_REST_MS = 10000;

let stream = null;
let timer = null;
let connected = null;

function report(state) {
  if (connected === state) return;
  connected = state;
  live.dispatchEvent(new CustomEvent("connection", { detail: state }));
}

/** A daemon that hangs leaves the connection open, so only its beats show that it is there. */
export function listen() {
  const lost = () => {
    stream.close();
    later(open, RETRY_MS);
    report(false);
  };
  const open = () => {
    stream = new EventSource(`api/stream?beat_s=${BEAT_S}`);
    later(lost, SILENCE_MS);
    stream.onerror = lost; // EventSource gives up for good after a proxy's error page
    for (const topic of ["beat", ...TOPICS]) {
      stream.addEventListener(topic, () => {
        later(lost, SILENCE_MS);
        report(true);
        live.dispatchEvent(new Event(topic));
      });
    }
  };
  stopListening();
  open();
}

function later(action, delayMs) {
  clearTimeout(timer);
  timer = setTimeout(action, delayMs);
}

export function stopListening() {
  clearTimeout(timer);
  stream?.close();
  connected = null;
}

/**
 * Runs `load(signal)` now, after each change on `topics`, after a break in the connection and
 * every `periodMs`, until `signal` aborts. One load runs at a time, with a pause after it.
 * `settled` gets each load's error, or null. Returns a function that starts over at once.
 */
export function follow(load, { topics, periodMs, signal, settled = () => {} }) {
  let [stale, busy] = [false, false];
  let round = new AbortController();

  async function refresh() {
    stale = true;
    if (busy) return;
    busy = true;
    while (stale && !signal.aborted) {
      stale = false;
      round = new AbortController();
      const began = performance.now();
      const error = await load(round.signal).then(
        () => null,
        (failure) => failure,
      );
      if (!round.signal.aborted) settled(error);
      const restMs = Math.min(MOST_REST_MS, REST_PER_WORK * (performance.now() - began));
      await pause(Math.max(QUIET_MS, restMs), round.signal);
    }
    busy = false;
  }

  const restart = () => (round.abort(), refresh());
  const whenSeen = () => document.hidden || refresh();
  for (const topic of topics) live.addEventListener(topic, whenSeen, { signal });
  live.addEventListener("connection", restart, { signal });
  const ticker = periodMs && setInterval(whenSeen, periodMs);
  signal.addEventListener("abort", () => (clearInterval(ticker), round.abort()));
  refresh();
  return restart;
}

/** Ends early if `signal` aborts. */
export function pause(ms, signal) {
  return new Promise((resolve) => {
    const end = () => (signal.removeEventListener("abort", end), resolve());
    signal.addEventListener("abort", end);
    setTimeout(end, signal.aborted ? 0 : ms);
  });
}
