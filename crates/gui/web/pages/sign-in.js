import { ApiError, call, token } from "../lib/api.js";
import { h, replace } from "../lib/dom.js";
import { sentence } from "../lib/words.js";
import { button, card, heading, mono, notice } from "../parts/basics.js";
import { field, textInput } from "../parts/fields.js";
import { failure } from "../parts/live.js";
import { brand } from "../parts/shell.js";

/** @param {import("../lib/route.js").Visit} visit */
export function signInPage({ query }) {
  const back = query.get("back");
  return [heading({ title: "Sign in" }), h("div", "narrow", form(back?.startsWith("#/") ? back : "#/"))];
}

/**
 * Takes the place of the whole UI while the control plane turns the user away, or cannot be reached.
 * @param {unknown} error
 */
export function gate(error) {
  const isRefusal = error instanceof ApiError && [401, 403].includes(error.status);
  const reason = isRefusal && token.get() && notice("bad", "Your token was turned away", sentence(error.message));
  const without = token.get() && button("Go on without a token", () => enter(null, location.hash), "text");
  const content = isRefusal ? [reason, form(location.hash), without] : failure(error, () => location.reload());
  return h(
    "main",
    "gate-page stack",
    h("div", "brand", brand()),
    heading({ title: isRefusal ? "Sign in" : "Ursa is not answering" }),
    content,
  );
}

/** @param {string} destination */
function form(destination) {
  const [input, refusal] = [
    textInput({ type: "password", required: true, autofocus: true }),
    h("div", { role: "alert" }),
  ];
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    const [earlier, given] = [token.get(), input.value.trim()];
    try {
      if (!/^[!-~]+$/.test(given)) throw new Error("a token is one word of letters, digits and punctuation");
      token.set(given);
      await call("/who-am-i");
      enter(given, destination);
    } catch (error) {
      token.set(earlier);
      replace(refusal, notice("bad", "That token is no good", error instanceof Error && sentence(error.message)));
    }
  };
  const advice = h(
    "p",
    "muted",
    "An admin makes one with ",
    mono("ursactl generate user-token"),
    ". It is kept until you close this tab.",
  );
  return card(
    null,
    h(
      "form",
      { class: "stack padded", onsubmit },
      field("User token", input),
      refusal,
      h("button", "button primary", "Sign in"),
      advice,
    ),
  );
}

/**
 * @param {string | null} given
 * @param {string} destination
 */
function enter(given, destination) {
  token.set(given);
  history.replaceState(null, "", destination.startsWith("#/sign-in") ? "#/" : destination);
  location.reload();
}
