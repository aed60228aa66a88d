const tokenName = "onceward-token";

export const session = {
  get token() { return sessionStorage.getItem(tokenName); },
  set token(value) { value ? sessionStorage.setItem(tokenName, value) : sessionStorage.removeItem(tokenName); },
  // skew is the server's clock minus the browser's, in milliseconds.
  skew: 0,
};

export const secondsSince = (time) => (Date.now() + session.skew - Date.parse(time)) / 1000;

// call reads from the admin API or, given a body, posts to it. It throws an Error with the problem's code.
export async function call(path, body) {
  let response;
  try {
    response = await fetch(`api/v1/${path}`, {
      method: body ? "POST" : "GET",
      headers: { Authorization: `Bearer ${session.token}`, "Content-Type": "application/json" },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(60_000),
    });
  } catch {
    throw new Error("The proxy does not answer.");
  }
  if (response.ok) return response.status === 204 ? null : response.json();
  const problem = await response.json().catch(() => ({ detail: `The proxy answered ${response.status}.` }));
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  throw Object.assign(new Error(problem.detail), { code: problem.code });
}
