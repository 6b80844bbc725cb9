// Requests to the daemon. A token is kept for this tab only.

const dialog = document.querySelector("#sign-in");
const signOut = document.querySelector("#sign-out");
let signingIn;

signOut.hidden = !sessionStorage.token;
signOut.addEventListener("click", () => {
  delete sessionStorage.token;
  location.reload();
});

function signIn(status) {
  signingIn ??= new Promise((done) => {
    const field = dialog.querySelector("input");
    const refusal = status === 403 ? "That is the read token. The console needs the write token." : "That token is wrong.";
    dialog.querySelector("[role=alert]").textContent = sessionStorage.token ? refusal : "";
    delete sessionStorage.token;
    dialog.addEventListener("close", () => {
      // A header cannot hold anything else, and a pasted token may bring a stray character.
      sessionStorage.token = field.value.replace(/[^ -~]/g, "").trim();
      signOut.hidden = !sessionStorage.token;
      field.value = "";
      signingIn = null;
      done();
    }, { once: true });
    dialog.showModal();
  });
  return signingIn;
}

/** Dims the page while the daemon is down, and fires `reconnected` when it is back. */
function setOffline(isOffline) {
  const wasOffline = document.body.classList.contains("offline");
  document.body.classList.toggle("offline", isOffline);
  if (isOffline && !wasOffline) {
    const since = new Date().toLocaleTimeString();
    document.querySelector("#offline").textContent = `The daemon has not answered since ${since}. What you see is from before.`;
  } else if (wasOffline && !isOffline) {
    document.querySelector("#offline").textContent = "";
    dispatchEvent(new Event("reconnected"));
  }
}

async function send(path, options) {
  for (;;) {
    await signingIn;
    const token = sessionStorage.token;
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const response = await fetch(`v1/${path}`, { ...options, headers }).catch(() => null);
    const isFromDaemon = response?.status < 500 || response?.headers.get("Content-Type")?.includes("problem+json");
    // Only the status is sure to come from the daemon: a photo may come from the browser's cache.
    if (!isFromDaemon || path === "status") setOffline(!response || response.status >= 500);
    if (!isFromDaemon) throw new Error("The daemon does not answer.");
    if (response.ok) return response;
    if (response.status !== 401 && !(response.status === 403 && token)) {
      const { detail } = await response.json().catch(() => ({}));
      throw Object.assign(new Error(detail ?? `The daemon answered ${response.status}.`), { status: response.status });
    }
    if (token === sessionStorage.token) await signIn(response.status);
  }
}

export const get = async (path) => (await send(path)).json();

export const download = async (path) => (await send(path)).blob();

export async function post(path, body) {
  return (await send(path, { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body) })).json();
}

export const put = async (path, body) => (await send(path, { method: "PUT", body: JSON.stringify(body) })).json();

export const remove = (path) => send(path, { method: "DELETE" });

export const path = (collection, id) => `${collection}/${encodeURIComponent(id)}`;

/** All pages of a list. */
export async function getAll(collection, query) {
  const all = [];
  for (let after = ""; after != null;) {
    const page = await get(`${collection}?${new URLSearchParams({ ...query, after })}`);
    all.push(...page[collection]);
    after = page.next;
  }
  return all;
}

/** An outfit or a rule may name an item that the catalog does not have. */
export const item = (id) => get(path("items", id)).catch((error) => {
  if (error.status !== 404) throw error;
  return { id, attributes: {}, state: "unknown" };
});

/** Later ids sort after earlier ones. */
export const newId = () => `console-${Date.now().toString(36)}-${Math.random().toString(36).slice(2, 6)}`;
