import { call, session } from "./api.js";
import { $ } from "./dom.js";
import { refreshList, search, showTab } from "./list.js";
import { showOverview, showUnreachable } from "./overview.js";

let timer;

async function refresh() {
  try {
    const overview = await call("overview");
    session.skew = Date.parse(overview.now) - Date.now();
    $("sign-in").hidden = true;
    $("app").hidden = false;
    showOverview(overview);
    await refreshList();
  } catch (error) {
    if (!$("app").hidden) showUnreachable(error);
    else if (session.token) askForToken(error.message);
  }
  clearTimeout(timer);
  if (session.token && !document.hidden) timer = setTimeout(refresh, 2500);
}

function askForToken(reason = "") {
  $("dialog").close();
  $("app").hidden = true;
  $("sign-in").hidden = false;
  $("sign-in-error").textContent = reason;
  $("token").focus();
}

function refuseToken() {
  session.token = null;
  askForToken("That token was not accepted.");
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  session.token = $("token").value.trim();
  $("token").value = "";
  /^[!-~]+$/.test(session.token ?? "") ? refresh() : refuseToken();
};

$("sign-out").onclick = () => {
  session.token = null;
  location.reload();
};

$("search").onsubmit = (event) => {
  event.preventDefault();
  const text = $("find").value.trim();
  text ? search(text) : showTab("unknown");
};

addEventListener("unauthorized", refuseToken);
document.addEventListener("visibilitychange", () => session.token && !document.hidden && refresh());
session.token ? refresh() : askForToken();
