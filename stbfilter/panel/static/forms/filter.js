// Making and changing filters.

import { get, named, send } from "../api.js";
import { form, openDialog } from "../dialogs.js";
import { fill, h, showOne } from "../dom.js";
import { previews } from "../examples.js";
import { explain } from "../fields.js";
import { count, number } from "../format.js";
import { button, chooseFiles, field, notice, picture, toast } from "../widgets.js";
import { settingsFields } from "./settings.js";
import { trialRunner } from "./trial.js";

const stem = (file) => file.name.replace(/(?<=.)\.[^.]*$/, "").slice(0, 200);
const uploading = (file) => (signal) => send("POST", "api/examples", file, signal);

/** Why a filter does not watch all that it was set to, or nothing. */
export function filterTrouble({ error, channels, missing_channels: missing, ...filter }) {
  if (error) return error;
  if (!missing.length)
    return filter.missing_until ? `There is no filter called ${filter.until} to end it.` : null;
  const left = missing.length === channels.length ? "It watches nothing. " : "";
  return `${left}There is no channel called ${missing.join(" or ")}.`;
}

export async function editFilter(name) {
  const { presets } = await get("api/presets");
  const content = h("div");
  const dialog = openDialog(name, () => content);
  const load = async (signal) => {
    const filter = await get(named("filters", name), {}, signal);
    showOne(content, [filter.kind, filter.origin], () => editForm(dialog, filter, presets));
    content.firstChild.show(filter);
  };
  dialog.keepCurrent(load, ["filter", "channel"]);
}

function editForm(dialog, filter, presets) {
  const { name } = filter;
  const settings = settingsFields(filter.kind, filter, presets);
  const readOnly = (settings.disabled = filter.origin === "config");
  const describe = () => ({ filter: name, settings: settings.draft.read() });
  const trial = trialRunner(settings, describe, dialog.signal);
  const [trouble, example] = [h("div"), h("div")];
  const submit = async () => {
    await send("PATCH", named("filters", name), settings.draft.changes());
    dialog.close();
  };
  const element = form(
    { label: !readOnly && "Save", extras: trial.button, submit },
    trouble,
    example,
    readOnly
      ? h("p.muted", null, "To change this filter, edit the config file.")
      : h(
          "div",
          null,
          button("Replace the example", () => replaceExample(name), { symbol: "upload" }),
        ),
    settings,
    trial.results,
  );
  element.show = (latest) => {
    const message = filterTrouble(latest);
    showOne(trouble, message, () => h("div", null, message && notice(message)));
    showOne(example, [latest.error, latest.duration_s, latest.kept_s], () =>
      latest.error ? h("div") : previews(latest, dialog.signal),
    );
    settings.follow(latest);
  };
  return element;
}

/** Opens a dialog that waits for `obtain(signal)`, which takes a while for a long clip. */
function withExample(title, obtain, build) {
  const content = h("div", null, h("p.muted", null, "Analysing the example…"), h("progress"));
  const dialog = openDialog(title, () => content);
  Promise.all([obtain(dialog.signal), get("api/presets")]).then(
    ([example, presets]) => fill(content, build(dialog, example, presets)),
    (error) => fill(content, notice(error.message)),
  );
}

async function replaceExample(name) {
  const [file] = await chooseFiles();
  if (!file) return;
  withExample(`A new example for ${name}`, uploading(file), (dialog, example) =>
    form(
      {
        label: "Replace",
        submit: async () => {
          await send("PATCH", named("filters", name), { example: example.id });
          dialog.close();
        },
      },
      previews(example, dialog.signal),
      h("p.muted", null, "The filter keeps its name and its events. The old example is deleted."),
    ),
  );
}

export function newFilter(name, obtain, remark) {
  withExample("New filter", obtain, (dialog, example, { defaults, presets }) => {
    const settings = settingsFields(example.kind, defaults, presets);
    const describe = () => ({ example: example.id, settings: settings.draft.read() });
    const trial = trialRunner(settings, describe, dialog.signal);
    const submit = async (fields) => {
      const filter = { name: fields.name.value, example: example.id, ...settings.draft.read() };
      await send("POST", "api/filters", filter);
      dialog.close();
      toast(`Saved the filter ${filter.name}.`);
    };
    return form(
      { label: "Save", submit, extras: trial.button },
      remark,
      previews(example, dialog.signal),
      field("Name", h("input", { name: "name", value: name, required: true, maxLength: 200 })),
      settings,
      trial.results,
    );
  });
}

export async function filtersFromFiles(files) {
  if (files.length === 1) newFilter(stem(files[0]), uploading(files[0]));
  else if (files.length) manyFilters(files, await get("api/presets"));
}

/**
 * One filter a file. A file that fails stays in the list with the cause; the rest go on.
 * Closing the dialog stops the work, and brings back the list of what is left.
 */
function manyFilters(files, { defaults, presets }) {
  const settings = settingsFields(null, defaults, presets);
  const progress = h("progress", { max: files.length, value: 0, hidden: true });
  const rows = files.map((file) => {
    const name = h("input", { value: stem(file), "aria-label": `Name for ${file.name}` });
    const [shot, problem] = [h("div", null, picture()), h("small.bad")];
    const element = h("div.upload", null, shot, h("div.field", null, name, problem));
    return { file, name, shot, problem, element };
  });
  const save = async (row, signal) => {
    row.example ??= await uploading(row.file)(signal);
    fill(row.shot, picture(`api/examples/${row.example.id}/picture`));
    const filter = { name: row.name.value, example: row.example.id, ...settings.draft.read() };
    await send("POST", "api/filters", filter); // never cut short, so that the count is right
    row.element.remove();
    row.saved = true;
  };
  const submit = async () => {
    const { signal } = dialog;
    Object.assign(progress, { hidden: false, value: 0 });
    for (const row of rows) {
      const blame = (error) => signal.aborted || fill(row.problem, explain(error, settings));
      if (!row.saved && !signal.aborted) await save(row, signal).catch(blame);
      progress.value++;
    }
    progress.hidden = true;
    const left = rows.filter((row) => !row.saved).length;
    const made = `Made ${count(rows.length - left, "filter")}.`;
    if (!left) return (dialog.close(), toast(made));
    if (!signal.aborted)
      throw new Error(`${made} ${count(left, "file")} failed: the list says why.`);
    dialog = open();
    throw new Error(`Stopped. ${made} Not saved: the ${count(left, "file")} in the list.`);
  };
  const list = h(
    "div.choices",
    null,
    rows.map((row) => row.element),
  );
  const content = form({ label: "Save all", submit }, list, settings, progress);
  const open = () => openDialog(`${number(files.length)} new filters`, () => content);
  let dialog = open();
}
