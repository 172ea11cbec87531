// Mail and WebSockets, which are known by the first words that a client writes, whatever library writes them.
"use strict";

const { Socket } = require("node:net");
const { TLSSocket } = require("node:tls");
const { newRequest } = require("./callers.cjs");
const { ask, send, settings, tap, urlOf, wrap } = require("./link.cjs");

const HEAD_BYTES = 8192;
const start = (piece, size) => (typeof piece === "string" ? piece.slice(0, size) : piece.toString("latin1", 0, size));

function addressIn(socket, piece) {
  if (!/^(EHLO|HELO|GET) /.test(start(piece, 5))) return undefined;
  const head = start(piece, HEAD_BYTES);
  if (!head.startsWith("GET")) return `smtp://${socket._host ?? socket._parent?._host ?? bracketed(socket)}:${socket.remotePort}`;
  return /^upgrade: *websocket/im.test(head) && urlOf(`ws://${/^host: *(\S+)/im.exec(head)[1]}`, head.split(" ")[1]);
}

const bracketed = ({ remoteAddress, remoteFamily }) => (remoteFamily === "IPv6" ? `[${remoteAddress}]` : remoteAddress);

function hear(piece) {
  const url = (typeof piece === "string" || Buffer.isBuffer(piece)) && addressIn(this, piece);
  if (!url) return;
  const { id, after } = newRequest().describe();
  const head = { kind: "socket", id, after, url };
  if (!settings.holds) return send(head);
  this.cork();
  ask(head)
    .then(({ status, body }) => (status ? this.destroy(new Error(JSON.parse(body).error.message)) : this.uncork()))
    .catch((error) => this.destroy(error));
}

function install() {
  // For a socket inside a tunnel, which never connects. Not on Socket's prototype, which standard output shares.
  tap(TLSSocket.prototype, "write", hear);
  wrap(Socket.prototype, "connect", (connect, socket, given) => {
    // It puts the plain `write` back.
    const result = Reflect.apply(connect, socket, given);
    tap(socket, "write", hear);
    return result;
  });
}

module.exports = { install };
