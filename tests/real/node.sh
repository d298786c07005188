#!/usr/bin/env bash
# Code made at run time, garbage collection, a stack overflow, workers, the thread pool and children.
exec node - <<'END'
const { execFileSync } = require("child_process"), { Worker } = require("worker_threads");
const { once } = require("events"), { promisify } = require("util");
const crypto = require("crypto"), fs = require("fs"), zlib = require("zlib");
const digest = (data) => crypto.createHash("sha1").update(data).digest("hex");
const descend = () => descend() + 1;

async function round(number) {
  const rows = Array.from({ length: 10000 }, (_, i) => ({ key: (i * 7919 + number) % 10007, text: `row ${i}` }));
  await fs.promises.writeFile("rows", await promisify(zlib.gzip)(JSON.stringify(rows.sort((a, b) => a.key - b.key))));
  console.log(digest(execFileSync("gzip", ["-d"], { input: fs.readFileSync("rows") })));
  try { descend(); } catch (error) { console.log(error.name); }
  const worker = new Worker("require('worker_threads').parentPort.postMessage(7); for (;;);", { eval: true });
  console.log(await once(worker, "message"));
  await worker.terminate();
  process.kill(process.pid, "SIGUSR2");
  console.log((await once(process, "SIGUSR2"))[0]);
}

(async () => {
  process.on("SIGUSR2", () => {});
  const alive = setInterval(() => {}, 1000);
  for (let number = 0; number < process.env.SIZE; number++) await round(number);
  clearInterval(alive);
})();
END
