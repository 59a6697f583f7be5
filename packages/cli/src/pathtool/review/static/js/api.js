// Requests to the server. Addresses are relative, so they carry the token and work behind a proxy.

async function ask(path, options) {
  const reply = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The server does not answer. Check that pathtool review, and any tunnel, is still running.");
  });
  const isJson = reply.headers.get("Content-Type")?.includes("json");
  if (reply.ok) return isJson ? reply.json() : null;
  throw new Error(isJson ? (await reply.json()).error : reply.status === 403 ? await reply.text() : reply.statusText);
}

export const get = (path, query) => ask(query ? `${path}?${new URLSearchParams(query)}` : path);
export const post = (path, body = {}) =>
  ask(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
