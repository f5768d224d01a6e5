// Calling the server, and what the page knows of its model.

import { keep, recall } from "./drafts.js";

/** `kind`, and with the token the fields of /model and `isUnlocked`. */
export const model = {};

export const setToken = (token) => keep("token", token);

export class Refused extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** A GET, or with a `body` a POST: of a file as it is, and of anything else as JSON. */
export async function call(path, body, { anonymous = model.isUnlocked === false } = {}) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const headers = {
    ...(anonymous ? {} : { Authorization: `Bearer ${recall("token")}` }),
    ...(isJson ? { "Content-Type": "application/json" } : {}),
  };
  let response, content;
  try {
    response = await fetch(path, { method: body ? "POST" : "GET", headers, body: isJson ? JSON.stringify(body) : body });
    content = await response.json();
  } catch {
    throw new Refused(response ? `The server failed, with status ${response.status}.` : "The server cannot be reached. What you typed is kept.");
  }
  if (response.status === 401 && model.isUnlocked) dispatchEvent(new Event("locked"));
  if (!response.ok) throw new Refused(content.error, response.status);
  return content;
}

export const query = (path, values) => call(`${path}?${new URLSearchParams(values)}`);

/** Returns whether the token is right. */
export async function learnModel() {
  model.kind = (await call("health", undefined, { anonymous: true })).kind;
  model.isUnlocked = false;
  if (!/^[!-~]+$/.test(recall("token"))) return false;
  try {
    Object.assign(model, await call("model", undefined, { anonymous: false }), { isUnlocked: true });
  } catch (error) {
    if (error.status !== 401) throw error;
  }
  return model.isUnlocked;
}
