// Modal dialogs and forms.

import { fill, h, showList } from "./dom.js";
import { check, explain } from "./fields.js";
import { follow } from "./live.js";
import { button, notice } from "./widgets.js";

/**
 * Opens a dialog. `content` gets it, with a `signal` that aborts when it closes, and with
 * `keepCurrent`, which follows changes as a page's does.
 */
export function openDialog(title, content, { wide = false } = {}) {
  const closed = new AbortController();
  const dialog = h(wide ? "dialog.wide" : "dialog", { "aria-label": title });
  dialog.signal = closed.signal;
  dialog.onclose = () => {
    closed.abort();
    dialog.remove();
  };
  const close = button("Close", () => dialog.close(), { symbol: "close", bare: true });
  const [name, problem] = [h("h2", null, title), h("div.alarms")];
  dialog.rename = (text) => (dialog.ariaLabel = name.textContent = text);
  dialog.keepCurrent = (load, topics, periodMs) => {
    const settled = (error) =>
      showList(problem, error ? [error.message] : [], { build: (text) => notice(text) });
    return follow(load, { topics, periodMs, signal: dialog.signal, settled });
  };
  fill(dialog, h("header", null, name, close), problem, content(dialog));
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** A form that stays, with the cause, when `submit` fails. `submit` gets the form's fields. */
export function form({ label, submit, kind = "primary", extras }, ...fields) {
  const problem = h("div");
  const send = h(`button.${kind}`, { type: "submit" }, label);
  const footer = h("footer", null, extras, label && send);
  const element = h("form", { noValidate: true }, fields, problem, footer);
  element.onsubmit = async (event) => {
    event.preventDefault();
    if (send.ariaBusy || !label) return;
    send.ariaBusy = "true";
    fill(problem);
    try {
      explain(null, element);
      check(element);
      await submit(element.elements);
    } catch (error) {
      fill(problem, notice(explain(error, element))).scrollIntoView({ block: "nearest" });
    }
    send.ariaBusy = null;
  };
  return element;
}

/** Asks before running `action`, which cannot be undone. */
export function confirm(title, consequence, label, action) {
  openDialog(title, (dialog) =>
    form(
      {
        label,
        kind: "danger",
        extras: button("Keep it", () => dialog.close()),
        submit: async () => {
          await action();
          dialog.close();
        },
      },
      h("div.stack", null, consequence),
    ),
  );
}

export const confirmDelete = (title, consequence, action) =>
  confirm(title, consequence, "Delete", action);
