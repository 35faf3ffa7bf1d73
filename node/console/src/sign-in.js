// Signing in, with a token or at an OpenID Connect provider.

import { explain, post, session } from "./api.js";
import { field } from "./dialogs.js";
import { h } from "./dom.js";
import { brand, button } from "./parts.js";

/** Why the provider has not signed the person on. */
let failure = "";

const home = () => location.origin + location.pathname;

async function goToProvider() {
  try {
    const { url, ...begun } = await post("sso/begin", { redirect: home() });
    sessionStorage.setItem("sign-on", JSON.stringify({ ...begun, link: location.hash }));
    location.assign(url);
  } catch (error) {
    failure = explain(error);
    dispatchEvent(new Event("stale"));
  }
}

/** If the provider has sent the browser back, takes its code, and goes on to the link that was asked for. */
export async function returnFromProvider() {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("state")) return;
  const {
    link = "",
    state,
    nonce,
    verifier,
  } = JSON.parse(sessionStorage.getItem("sign-on") ?? "{}");
  sessionStorage.removeItem("sign-on");
  history.replaceState(null, "", home() + link);
  try {
    if (answer.get("state") !== state) throw new Error("That sign-on was not begun in this tab.");
    if (!answer.has("code")) {
      throw new Error(
        `The provider says: ${answer.get("error_description") ?? answer.get("error")}`,
      );
    }
    const signedOn = await post("sso/finish", {
      redirect: home(),
      code: answer.get("code"),
      nonce,
      verifier,
    });
    session.end();
    session.begin(signedOn);
  } catch (error) {
    failure = explain(error);
  }
}

export function signOut() {
  session.end();
  location.reload();
}

/** @type {(refusal: unknown) => Promise<Content>} */
export async function signIn(refusal) {
  /** @type {{provider: boolean, tokens: boolean}} */
  const ways = await fetch("sso")
    .then((it) => it.json())
    .catch(() => ({ tokens: true }));
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  const onsubmit = (event) => {
    event.preventDefault();
    session.end();
    session.begin({ token: String(new FormData(event.target).get("token")).trim() });
    failure = "";
    dispatchEvent(new Event("stale"));
  };
  const input = {
    type: "password",
    name: "token",
    required: true,
    autofocus: !ways.provider,
    pattern: "[ -~]+",
  };
  return h(
    "form.card.sign-in",
    { onsubmit },
    h("h1.brand", brand()),
    h(
      "p.muted",
      "You need the role viewer, operator or admin. You stay signed in until you close this tab.",
    ),
    ways.provider && button("Sign in with your organisation's account", goToProvider, "primary"),
    ways.tokens && field("Token", h("input", input)),
    h("p.problem", { role: "alert" }, failure || (session.token() ? explain(refusal) : "")),
    ways.tokens && h(ways.provider ? "button" : "button.primary", "Sign in"),
  );
}
