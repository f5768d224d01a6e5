// Calling the server, and what the page knows of its model.

import { keep, recallShared } from "./drafts.js";

/** `kind`, and with the token the fields of /model and `isUnlocked`. */
export const model = {};

class Refused extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** A GET, or with a `body` a POST: of a file as it is, and of anything else as JSON. */
export async function call(path, body, token = model.isUnlocked ? recallShared("token") : "") {
  const isJson = body !== undefined && !(body instanceof Blob);
  const headers = {
    ...(token ? { Authorization: `Bearer ${token}` } : {}),
    ...(isJson ? { "Content-Type": "application/json" } : {}),
  };
  let response, content;
  try {
    response = await fetch(path, { method: body ? "POST" : "GET", headers, body: isJson ? JSON.stringify(body) : body });
    content = await response.json();
  } catch {
    throw new Refused(response ? `The server failed, with status ${response.status}.` : "The server cannot be reached. What you typed is kept.");
  }
  if (response.status === 401 && model.isUnlocked) {
    dispatchEvent(new Event("locked"));
    throw new Refused("The server has a new token. Open the address that it printed, in this tab or another, and try again. What you typed is kept.", 401);
  }
  if (!response.ok) throw new Refused(content.error, response.status);
  return content;
}

export const query = (path, values) => call(`${path}?${new URLSearchParams(values)}`);

/** Returns whether the token is right. Only then is it kept. */
export async function learnModel(token = recallShared("token")) {
  model.kind = (await call("health", undefined, "")).kind;
  if (!/^[!-~]+$/.test(token)) return false;
  try {
    Object.assign(model, await call("model", undefined, token), { isUnlocked: true });
  } catch (error) {
    if (error.status === 401) return false;
    throw error;
  }
  keep("token", token);
  return true;
}
