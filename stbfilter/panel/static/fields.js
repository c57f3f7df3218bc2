// Form fields: what is wrong in them, and what was changed in them.

import { ApiError } from "./api.js";
import { sentence } from "./format.js";

/** Throws if the browser finds fault with a field. One that is hidden does not count. */
export function check(form) {
  const isWrong = (control) =>
    control.willValidate && !control.validity.valid && !control.closest("[hidden]");
  const wrong = [...form.elements].find(isWrong);
  if (!wrong) return;
  throw new ApiError(wrong.validationMessage, 422, { [wrong.name]: wrong.validationMessage });
}

/**
 * The text of an error, or of none, in which each field of `form` goes by its label. Those fields
 * are marked and unfolded. A fault at "settings.weights.layout" belongs to the field "layout".
 */
export function explain(error, form) {
  for (const control of form?.elements ?? []) control.removeAttribute("aria-invalid");
  const faults = Object.entries(error?.fields ?? {}).map(([path, message]) => {
    const control = path
      .split(".")
      .map((name) => form?.elements.namedItem(name))
      .findLast(Boolean);
    const label = control?.labels?.[0]?.querySelector("span")?.textContent;
    if (!label) return sentence(message);
    control.setAttribute("aria-invalid", "true");
    control.closest("details")?.setAttribute("open", "");
    return `${label}: ${message}`;
  });
  return faults.join("; ") || error?.message;
}

const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** How a control holds a setting. An empty one means null. */
export function binding(control) {
  if (control.type === "checkbox") {
    return { get: () => control.checked, set: (value) => (control.checked = value) };
  }
  const parse = control.type === "number" ? Number : String;
  return {
    get: () => (control.value.trim() ? parse(control.value.trim()) : null),
    set: (value) => (control.value = value ?? ""),
  };
}

/**
 * Settings that are being edited. `bindings` has a `{get, set}` for each. Those that the user has
 * not touched follow what is saved, and only those that the user has touched are `changes`.
 */
export class Draft {
  #bindings;
  #saved = {};
  #untouched = {};

  constructor(bindings, saved) {
    this.#bindings = Object.entries(bindings);
    this.#adopt(saved, {});
  }

  read() {
    return Object.fromEntries(this.#bindings.map(([key, { get }]) => [key, get()]));
  }

  changes() {
    const isChanged = ([key, value]) => !same(value, this.#untouched[key]);
    return Object.fromEntries(Object.entries(this.read()).filter(isChanged));
  }

  follow(saved) {
    this.#adopt(saved, this.changes());
  }

  #adopt(saved, mine) {
    for (const [key, { set }] of this.#bindings) {
      if (!(key in mine) && !same(saved[key], this.#saved[key])) set(saved[key]);
    }
    for (const [key, { get }] of this.#bindings) {
      this.#untouched[key] = key in mine ? saved[key] : get();
    }
    this.#saved = saved;
  }
}
