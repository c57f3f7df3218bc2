// Calls to the daemon. Every address is relative, so the panel works under any path prefix.

export const UNREACHABLE = "The receiver does not answer. Check that it is running.";

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Fires "logged-out", "connection" and, for each change in the daemon, the change's topic. */
export const live = new EventTarget();

export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export function named(collection, name) {
  return `api/${collection}/${encodeURIComponent(name)}`;
}

export async function request(path, options) {
  const response = await fetch(path, options).catch((error) => {
    throw error.name === "AbortError" ? error : new ApiError(UNREACHABLE, 0);
  });
  if (response.ok) return response;
  if (response.status === 401 && path !== "session") live.dispatchEvent(new Event("logged-out"));
  const problem = await response.json().catch(() => ({}));
  const fallback = `The receiver or its proxy answered with status ${response.status}.`;
  throw new ApiError(problem.error ?? fallback, response.status);
}

export async function get(path, query, signal) {
  return (await request(address(path, query), { signal })).json();
}

/** Sends a file as it is, and anything else as JSON. */
export async function send(method, path, body, signal) {
  const isFile = body instanceof Blob;
  const response = await request(path, {
    method,
    signal,
    headers: { "Content-Type": isFile ? "application/octet-stream" : "application/json" },
    body: isFile ? body : JSON.stringify(body),
  });
  return response.status === 204 ? null : response.json();
}

const TOPICS = ["event", "recording", "channel", "filter", "alarm"];
const RETRY_MS = 3000;
let stream = null;
let retry = null;

export function listen() {
  stopListening();
  stream = new EventSource("api/stream");
  const report = (connected) =>
    live.dispatchEvent(new CustomEvent("connection", { detail: connected }));
  stream.onopen = () => report(true);
  stream.onerror = () => {
    // EventSource gives up for good after a proxy's error page, so reconnect here.
    stopListening();
    retry = setTimeout(listen, RETRY_MS);
    report(false);
  };
  for (const topic of TOPICS) {
    stream.addEventListener(topic, () => live.dispatchEvent(new Event(topic)));
  }
}

export function stopListening() {
  clearTimeout(retry);
  stream?.close();
}
