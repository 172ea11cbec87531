// The connection to the recorder. A message is two 32-bit lengths, a JSON head and a body. See ../link.py.
"use strict";

const { existsSync, readFileSync, writeSync } = require("node:fs");
const http2 = require("node:http2");
const { connect } = require("node:net");

// Taken now, since a test may fake them.
const { setTimeout } = globalThis;
const { now } = Date;
const hrtime = process.hrtime.bigint;

const SETTINGS_FILE = process.env.HANDOFF_TRACE_NODE;
const settings = JSON.parse(readFileSync(SETTINGS_FILE, "utf8"));
const MOST_WAITING_BYTES = 256 * 2 ** 20;
const EXIT_PATIENCE_MS = 5000;
const NOT_YET = ["EAGAIN", "ENOTCONN"];

const queue = [];
const answers = new Map();
let socket, timer;
let waitingBytes = 0;
let isGone = false;
let variableCount = 0;

function open() {
  // Another program may have the port by now.
  if (!existsSync(SETTINGS_FILE)) return close();
  socket = connect({ port: settings.port, host: "127.0.0.1", noDelay: true }).unref();
  socket.on("connect", flush).on("error", close).on("close", close).on("data", reader());
  process.on("exit", finish);
  queue.push(Buffer.from(settings.token));
}

function close() {
  isGone = true;
  queue.length = 0;
  for (const { reject } of answers.values()) reject(new Error("handoff-trace has ended"));
}

function send(head, pieces = []) {
  if (!socket) open();
  if (isGone) return;
  // Their secrets are masked in what is stored. A program may load its .env file at any time.
  if (head.kind === "request" && variableCount !== (variableCount = Object.keys(process.env).length)) {
    head = { ...head, variables: process.env };
  }
  let size = pieces.reduce((sum, piece) => sum + piece.length, 0);
  if (waitingBytes + size > MOST_WAITING_BYTES) [head, pieces, size] = [{ ...head, isLost: true }, [], 0];
  const text = Buffer.from(JSON.stringify(head));
  const lengths = Buffer.alloc(8);
  lengths.writeUInt32BE(text.length);
  lengths.writeUInt32BE(size, 4);
  const parts = size < 2 ** 16 ? [Buffer.concat([lengths, text, ...pieces])] : [lengths, text, ...pieces];
  for (const part of parts) queue.push(part);
  waitingBytes += lengths.length + text.length + size;
  flush();
}

/** Resolves to the recorder's answer: its head, with `body`. */
function ask(head, pieces) {
  return new Promise((resolve, reject) => {
    answers.set(head.id, { resolve, reject });
    send(head, pieces);
    if (isGone) close();
  });
}

// Written past the socket's own buffer, which process.exit() would throw away. It never waits for the recorder.
function flush() {
  const descriptor = socket._handle?.fd;
  try {
    while (queue.length && descriptor >= 0) {
      const written = writeSync(descriptor, queue[0]);
      waitingBytes -= written;
      if (written < queue[0].length) queue[0] = queue[0].subarray(written);
      else queue.shift();
    }
  } catch (error) {
    if (!NOT_YET.includes(error.code)) close();
  }
  // Windows gives no descriptor.
  if (process.platform === "win32") for (const part of queue.splice(0)) socket.write(part, () => (waitingBytes -= part.length));
  if (queue.length && !timer) timer = setTimeout(() => ((timer = undefined), flush()), 1);
}

function finish() {
  module.exports.atExit();
  const pause = new Int32Array(new SharedArrayBuffer(4));
  for (let idle = 0; queue.length && socket._handle?.fd >= 0 && idle < EXIT_PATIENCE_MS; idle++) {
    const before = waitingBytes;
    Atomics.wait(pause, 0, 0, 1);
    flush();
    if (waitingBytes < before) idle = 0;
  }
}

function reader() {
  let held = Buffer.alloc(0);
  return (piece) => {
    held = Buffer.concat([held, piece]);
    while (held.length >= 8) {
      const middle = 8 + held.readUInt32BE();
      const end = middle + held.readUInt32BE(4);
      if (held.length < end) break;
      const head = JSON.parse(held.subarray(8, middle));
      answers.get(head.id).resolve({ ...head, body: held.subarray(middle, end) });
      answers.delete(head.id);
      held = held.subarray(end);
    }
  };
}

const [startMs, startTick] = [now(), hrtime()];
const nowMs = () => startMs + Number(hrtime() - startTick) / 1e6;

/** A failure in the function never reaches the program. */
function guarded(action) {
  return function (...given) {
    try {
      return Reflect.apply(action, this, given);
    } catch (error) {
      if (process.env.HANDOFF_TRACE_STRICT) throw error;
    }
  };
}

/** Replaces a method with `apply(original, self, arguments)`. Its name and properties stay, and no key is added. */
function wrap(owner, name, apply) {
  const enumerable = Object.prototype.propertyIsEnumerable.call(owner, name);
  const value = new Proxy(owner[name], { apply });
  Object.defineProperty(owner, name, { value, enumerable, writable: true, configurable: true });
}

/** Calls `listen` as the method is called, before the method. */
function tap(owner, name, listen) {
  const hear = guarded(listen);
  if (owner[name]) wrap(owner, name, (original, self, given) => (hear.apply(self, given), Reflect.apply(original, self, given)));
}

/** Replaces `request` on each HTTP/2 session, but for undici's, whose requests are seen as undici's. */
function wrapHttp2(apply) {
  const isUndicis = (session) => Object.getOwnPropertySymbols(session).some((key) => key.description === "client");
  wrap(http2, "connect", (original, self, [authority, ...rest]) => {
    const session = original.call(self, authority, ...rest);
    wrap(session, "request", (request, _, given) => {
      const start = (instead = given) => Reflect.apply(request, session, instead);
      return isUndicis(session) ? start() : apply(start, authority, given, session);
    });
    return session;
  });
}

/** The server's own address, if this one is that of `--proxy`. The recorder there must not record the request again. */
function behindProxy(url) {
  const [start, place] = /^\w+:\/\/([^/]*)/.exec(url) ?? [];
  const origin = settings.proxied[place];
  return typeof origin === "string" ? origin + url.slice(start.length).replace(`/${settings.token}`, "") : undefined;
}

/** A client that talks to a proxy puts the whole URL in the path. */
const urlOf = (origin, path) => (/^https?:/.test(path) ? path : `${String(origin).replace(/\/$/, "")}${path}`);

module.exports = { ask, atExit() {}, behindProxy, guarded, nowMs, send, settings, tap, urlOf, wrap, wrapHttp2 };
