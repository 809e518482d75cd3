// Healthy traffic throughout, and one fault at a time beside it. ONLY=NAME runs just one.
import crypto from "k6/crypto";
import http from "k6/http";

const ZERO = [
  0, 0, 5, 13, 9, 1, 0, 0, 0, 0, 13, 15, 10, 15, 5, 0, 0, 3, 15, 2, 0, 11, 8, 0, 0, 4, 12, 0, 0, 8,
  8, 0, 0, 5, 8, 0, 0, 9, 8, 0, 0, 4, 11, 0, 1, 12, 7, 0, 0, 2, 14, 5, 10, 12, 0, 0, 0, 0, 6, 13,
  10, 0, 0, 0,
];
const steadily = (rate, duration) => ({ executor: "constant-arrival-rate", rate, duration, preAllocatedVUs: 20 });
const together = (vus, iterations) => ({ executor: "per-vu-iterations", vus, iterations });

const SCENARIOS = {
  healthy: { ...steadily(5, "3m"), env: { VOTES: "100" } },
  // client-timeout: callers allow less time than the answer takes.
  impatient: { ...steadily(1, "20s"), startTime: "30s", env: { VOTES: "40000", TIMEOUT: "100ms" } },
  // load-shedding: more callers than max_concurrency.
  burst: { ...together(60, 5), startTime: "80s", env: { VOTES: "5000" } },
  // oom-kill: one request that needs 2.4 GiB.
  huge: { ...together(1, 1), startTime: "130s", env: { VOTES: "300000" } },
};

export const options = {
  scenarios: __ENV.ONLY ? { [__ENV.ONLY]: { ...SCENARIOS[__ENV.ONLY], startTime: "0s" } } : SCENARIOS,
};

const hex = (bytes) => crypto.hexEncode(crypto.randomBytes(bytes));

export default function () {
  http.post(`${__ENV.TARGET}/classify`, JSON.stringify({ pixels: ZERO, votes: Number(__ENV.VOTES) }), {
    headers: { "Content-Type": "application/json", traceparent: `00-${hex(16)}-${hex(8)}-01` },
    timeout: __ENV.TIMEOUT || "30s",
  });
}
