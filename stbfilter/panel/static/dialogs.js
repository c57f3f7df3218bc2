// Modal dialogs and forms.

import { fill, h } from "./dom.js";
import { button, notice } from "./widgets.js";

/** Opens a dialog. `content` gets it, with a `signal` that aborts when it closes. */
export function openDialog(title, content, { wide = false } = {}) {
  const closed = new AbortController();
  const dialog = h(wide ? "dialog.wide" : "dialog", { "aria-label": title });
  dialog.signal = closed.signal;
  dialog.onclose = () => {
    closed.abort();
    dialog.remove();
  };
  const close = button("Close", () => dialog.close(), { symbol: "close", bare: true });
  fill(dialog, h("header", null, h("h2", null, title), close), content(dialog));
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** A form that stays, with the cause, when `submit` fails. `submit` gets the form's fields. */
export function form({ label, submit, kind = "primary", extras }, ...fields) {
  const problem = h("div");
  const confirm = h(`button.${kind}`, { type: "submit" }, label);
  const element = h("form", null, fields, problem, h("footer", null, extras, label && confirm));
  element.onsubmit = async (event) => {
    event.preventDefault();
    if (confirm.ariaBusy || !label) return;
    confirm.ariaBusy = "true";
    fill(problem);
    try {
      await submit(element.elements);
    } catch (error) {
      fill(problem, notice(error.message)).scrollIntoView({ block: "nearest" });
    }
    confirm.ariaBusy = null;
  };
  return element;
}

/** Asks before running `action`, which cannot be undone. */
export function confirmDelete(title, consequence, action) {
  openDialog(title, (dialog) =>
    form(
      {
        label: "Delete",
        kind: "danger",
        extras: button("Keep it", () => dialog.close()),
        submit: async () => {
          await action();
          dialog.close();
        },
      },
      h("p", null, consequence),
    ),
  );
}
