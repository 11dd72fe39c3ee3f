// Trades a token for a session. The token itself is kept nowhere.

import { call, Problem } from "./api.js";
import { fill, h, setTitle } from "./dom.js";
import { problem } from "./widgets.js";

/**
 * @param {(session: Session) => void} enter
 * @param {string} [reason] Why the user is here again.
 */
export function signInView(enter, reason) {
  setTitle("Sign in");
  const token = h("input", {
    id: "token",
    type: "password",
    required: true,
    autocomplete: "off",
    spellcheck: "false",
  });
  const submit = h("button", { class: "primary" }, "Sign in");
  const alert = h("div", {}, reason && h("div", { class: "notice", role: "status" }, reason));

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      const text = token.value.trim();
      if (!/^[!-~]+$/.test(text)) {
        throw new Problem({
          code: "invalid",
          message: "That is not a token",
          help: "A token is one word of ASCII.",
        });
      }
      enter(await call("POST", ["session"], { headers: { "X-Mrhost-Token": text } }));
    } catch (error) {
      fill(alert, problem(error));
      token.focus();
      token.select();
    }
    submit.disabled = false;
  }

  return h(
    "main",
    { class: "sign-in" },
    h(
      "form",
      { class: "card", onsubmit },
      h("img", { src: "/pages/icon.svg", alt: "" }),
      h("h1", {}, "Sign in to mrhost"),
      alert,
      h("div", { class: "field" }, h("label", { for: "token" }, "Token"), token),
      submit,
      h(
        "p",
        { class: "muted" },
        "The operator makes tokens with ",
        h("code", {}, "mrhost token create"),
        ".",
      ),
    ),
  );
}
