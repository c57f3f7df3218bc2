import { send } from "../api.js";
import { form } from "../dialogs.js";
import { h } from "../dom.js";
import { field, notice } from "../widgets.js";

export default function login(onDone, problem) {
  const submit = async ({ password }) => {
    await send("POST", "session", { password: password.value });
    onDone();
  };
  return h(
    "main.login",
    null,
    h("h1.brand", null, h("img", { src: "static/logo.svg", alt: "" }), "stbfilter"),
    problem && notice(problem),
    form(
      { label: "Log in", submit },
      h("input", { hidden: true, autocomplete: "username", value: "stbfilter" }), // for password managers
      field(
        "Password",
        h("input", {
          type: "password",
          name: "password",
          required: true,
          autocomplete: "current-password",
        }),
      ),
    ),
    h(
      "p.muted",
      null,
      "The receiver logged the password when it first started. To set a new one, run ",
      h("code", null, "stbfilter password --config FILE"),
      ".",
    ),
  );
}
