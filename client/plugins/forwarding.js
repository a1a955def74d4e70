// Written by `stallwatch connect`, which overwrites it; `stallwatch disconnect` removes it.
import { spawn, spawnSync } from "node:child_process";

const FORWARDER = [];
const LONGEST_INPUT = 10_000; // the forwarder returns sooner, unless a very large payload is still coming in
const LONGEST_PAUSE = 600_000; // the forwarder denies the call before that

// For a hook that the harness does not wait for: so payloads keep their order, and the last is out before exit.
function forward(payload, timeout = LONGEST_INPUT) {
  try {
    const options = { input: JSON.stringify(payload), stdio: ["pipe", "pipe", "ignore"], timeout };
    return JSON.parse(spawnSync(FORWARDER[0], FORWARDER.slice(1), options).stdout) ?? {};
  } catch {
    return {}; // an exception would reach the model as the tool's error
  }
}

// Gives the monitor's orders. Not synchronous, since a pause would freeze the whole harness.
async function ask(payload, { timeout = LONGEST_PAUSE, signal } = {}) {
  try {
    const child = spawn(FORWARDER[0], FORWARDER.slice(1), { stdio: ["pipe", "pipe", "ignore"], timeout, signal });
    const chunks = [];
    await new Promise((resolve, reject) => {
      child.on("error", reject).on("close", resolve);
      child.stdout.on("data", (chunk) => chunks.push(chunk));
      child.stdin.on("error", reject).end(JSON.stringify(payload));
    });
    const entries = Object.entries(JSON.parse(Buffer.concat(chunks).toString()));
    return Object.fromEntries(entries.filter(([, text]) => typeof text === "string"));
  } catch {
    return {};
  }
}
