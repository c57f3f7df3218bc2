// Calls to the daemon. Every address is relative, so the panel works under any path prefix.

export const UNREACHABLE = "The receiver does not answer. Check that it is running.";

/** `fields` has the fault of each field of the request that is to blame. */
export class ApiError extends Error {
  constructor(message, status, fields = {}) {
    super(message);
    this.status = status;
    this.fields = fields;
  }
}

/** Fires "logged-out", "connection" and, for each change in the daemon, the change's topic. */
export const live = new EventTarget();

/** A list in the query repeats its parameter. */
export function address(path, query = {}) {
  const given = Object.entries(query)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value]))
    .filter(([, value]) => value || value === 0);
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
  throw new ApiError(problem.error ?? fallback, response.status, problem.fields);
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
