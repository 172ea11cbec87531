// Recording: each request goes to its server as it would bare, and the recorder gets a copy of it and of its response.
// Nothing here knows a model's API. Of a body that is not JSON, nothing is copied.
"use strict";

const { subscribe } = require("node:diagnostics_channel");
const { errorMonitor } = require("node:events");
const http = require("node:http");
const { newRequest } = require("./callers.cjs");
const link = require("./link.cjs");

const { behindProxy, guarded, nowMs, send, settings, tap, urlOf, wrap, wrapHttp2 } = link;
const MOST_BYTES = 128 * 2 ** 20;
const underWay = new Set();
// A GET to one of these may fetch a reply that was written in the background.
const postedTo = new Set();

class Copy {
  /** Nothing for a request that cannot matter. The names of `headers` are in lower case. */
  static of(method, url, headers, request) {
    const server = url.split("/", 3)[2];
    if (["HEAD", "CONNECT"].includes(method) || (method === "GET" && !postedTo.has(server))) return undefined;
    if (method === "POST") postedTo.add(server);
    return new Copy(method, url, headers, request);
  }

  constructor(method, url, headers, request = newRequest()) {
    this.head = { method, url: behindProxy(url) ?? url, headers };
    this.request = request;
    this.isProxied = this.head.url !== url;
    this.isFetch = method === "GET";
    this.isWanted = this.isFetch || undefined;
    this.pieces = [];
    this.size = 0;
    underWay.add(this);
  }

  /** Copied, since the program may use its buffer again. */
  #keep(piece, encoding) {
    const bytes = Buffer.from(piece, typeof encoding === "string" ? encoding : undefined);
    if ((this.size += bytes.length) <= MOST_BYTES) this.pieces.push(bytes);
  }

  #pass(head) {
    const [pieces, isLost] = [this.pieces, this.size > MOST_BYTES];
    [this.pieces, this.size] = [[], 0];
    send({ ...head, isLost }, isLost ? [] : pieces);
  }

  sending(piece, encoding) {
    if (!this.head || this.isWanted === false || !(typeof piece === "string" || piece instanceof Uint8Array)) return;
    this.#keep(piece, encoding);
    const isPacked = Boolean(this.head.headers["content-encoding"]);
    if (this.size) this.isWanted ??= isPacked || /^\s*(\{|$)/.test(this.pieces.at(-1)?.subarray(0, 64) ?? "");
    if (!this.isWanted) [this.pieces, this.size] = [[], 0];
  }

  sent() {
    if (this.head) this.#pass({ kind: "request", ...this.head, ...this.request.describe() });
    this.head = undefined;
  }

  responded(status, headers) {
    this.sent();
    if (this.isFetch && !/json|event-stream/.test(headers["content-type"])) this.isWanted = false;
    if (this.isWanted) this.request.answer();
    this.response = { status, encoding: headers["content-encoding"] };
  }

  receiving(piece) {
    if (this.isWanted && underWay.has(this)) this.#keep(piece);
  }

  /** `isStopped`: the program itself broke it off. */
  end(error, isStopped = false) {
    if (!underWay.delete(this)) return;
    this.sent();
    const failure = error && `${error.code && isNaN(error.code) ? error.code : error.name}: ${error.message}`;
    this.#pass({ kind: "response", id: this.request.id, ...this.response, failure, isStopped, endMs: nowMs() });
  }
}

/** Of headers as undici has them: names and values in turn, an object, or before its version 6 the text. */
function named(headers) {
  const list = typeof headers === "string" ? headers.split(/: |\r\n/) : Array.isArray(headers) ? headers : Object.entries(headers).flat();
  const found = {};
  for (let n = 1; n < list.length; n += 2) found[`${list[n - 1]}`.toLowerCase()] = `${list[n]}`;
  return found;
}

/** The global fetch, and every copy of undici. */
function copyUndici() {
  const copies = new WeakMap();
  const on = (event, listen) => {
    const hear = (message) => copies.has(message.request) && listen(copies.get(message.request), message);
    subscribe(`undici:request:${event}`, guarded(hear));
  };
  const begin = ({ request }) => {
    const copy = !request.upgrade && Copy.of(request.method, urlOf(request.origin, request.path), named(request.headers));
    if (!copy) return;
    copies.set(request, copy);
    if (copy.isProxied) request.addHeader(settings.recordedHeader, "1");
    if (!readAhead(request, copy)) tap(request, "onBodySent", (piece) => copy.sending(piece));
    tap(request, request.onData ? "onData" : "onResponseData", (piece) => copy.receiving(piece));
  };
  subscribe("undici:request:create", guarded(begin));
  on("bodySent", (copy) => copy.sent());
  on("headers", (copy, { response: { statusCode, headers } }) => statusCode < 200 || copy.responded(statusCode, named(headers)));
  on("trailers", (copy) => copy.end());
  on("error", (copy, { error }) => copy.end(error, !error?.code || error.name === "AbortError"));
}

/** Copies a body that is in memory before it is sent, so that a call is recorded even if its server is down. */
function readAhead(request, copy) {
  const { body } = request;
  if (body instanceof Uint8Array) return copy.sending(body), true;
  if (body?.[Symbol.toStringTag] !== "AsyncGenerator" || !request.contentLength || !/json/.test(request.contentType)) return false;
  const read = (async () => {
    const pieces = [];
    for await (const piece of body) pieces.push(piece), guarded(() => copy.sending(piece))();
    return pieces;
  })();
  read.catch(() => {});
  request.body = (async function* () {
    yield* await read;
  })();
  return true;
}

/** node:http and node:https, which axios, got and node-fetch use. */
function copyHttp() {
  const [copies, starts] = [new WeakMap(), new WeakMap()];
  // The constructor sets headers. The body may be piped in later, when the user's code is on no stack.
  const note = guarded((request) => starts.has(request) || starts.set(request, newRequest()));
  wrap(http.ClientRequest.prototype, "setHeader", (_, request, given) => {
    note(request);
    return Reflect.apply(http.OutgoingMessage.prototype.setHeader, request, given);
  });
  const begin = (request) => {
    const headers = request.getHeaders();
    const url = urlOf(`${request.protocol}//${headers.host ?? request.host}`, request.path);
    const copy = headers.upgrade ? undefined : Copy.of(request.method, url, headers, starts.get(request));
    copies.set(request, copy);
    if (!copy) return;
    if (copy.isProxied && !request.headersSent) request.setHeader(settings.recordedHeader, "1");
    request.once(errorMonitor, guarded((error) => copy.end(error, error.name === "AbortError")));
    request.once("close", guarded(() => request.res?.complete || copy.end(new Error("the connection closed"), copy.isStopped)));
    tap(request, "destroy", () => (copy.isStopped = true));
  };
  const hear = guarded((request, piece, encoding) => {
    if (!copies.has(request)) begin(request);
    copies.get(request)?.sending(piece, encoding);
  });
  const sent = guarded((request) => copies.get(request)?.sent());
  for (const name of ["write", "end"]) {
    wrap(http.ClientRequest.prototype, name, (_, request, given) => {
      hear(request, ...given);
      const result = Reflect.apply(http.OutgoingMessage.prototype[name], request, given);
      if (name === "end") sent(request);
      return result;
    });
  }
  const respond = ({ request, response }) => {
    const copy = copies.get(request);
    if (!copy) return;
    copy.responded(response.statusCode, response.headers);
    tap(response, "push", (piece) => (piece === null ? copy.end() : copy.receiving(piece)));
    tap(response, "destroy", () => (copy.isStopped ||= !request.socket?.destroyed));
  };
  subscribe("http.client.response.finish", guarded(respond));
}

/** node:http2, which the AWS SDK uses for Bedrock. */
function copyHttp2() {
  const begin = guarded((authority, stream) => {
    const headers = stream.sentHeaders;
    const copy = Copy.of(headers[":method"], urlOf(authority, headers[":path"]), headers);
    if (!copy) return;
    tap(stream, "write", (piece, encoding) => copy.sending(piece, encoding));
    tap(stream, "end", (piece, encoding) => (copy.sending(piece, encoding), copy.sent()));
    tap(stream, "push", (piece) => piece === null || copy.receiving(piece));
    // Its data may arrive before this event.
    stream.once("response", guarded((headers) => copy.responded(headers[":status"], headers)));
    stream.once("end", guarded(() => stream.rstCode || copy.end()));
    stream.once(errorMonitor, guarded((error) => copy.end(error, error.name === "AbortError")));
    stream.once("close", guarded(() => copy.end(new Error("the stream closed"), true)));
  });
  wrapHttp2((start, authority) => {
    const stream = start();
    begin(authority, stream);
    return stream;
  });
}

function install() {
  link.atExit = guarded(() => underWay.forEach((copy) => copy.end(new Error("the program ended"), true)));
  copyUndici();
  copyHttp();
  copyHttp2();
}

module.exports = { install };
