// A download that takes a while to make, or may be refused.

import { request } from "./api.js";
import { h } from "./dom.js";

export async function download(name, path, options) {
  const href = URL.createObjectURL(await (await request(path, options)).blob());
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
