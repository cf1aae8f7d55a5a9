import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { exchange } from "../../../src/connectors/exchange.ts";
import { askForge } from "../../../src/connectors/forge/api.ts";
import { listen } from "../../support/faults.ts";
import { commitFiles } from "../../support/git.ts";
import { privateAuthority, startProxy } from "../../support/network.ts";
import { resolveTestNames } from "../../support/test-names.cjs";
import { httpProject, open, propose, refusalOf, TOKEN } from "../git/harness.ts";

const PROXIES = ["https_proxy", "http_proxy", "all_proxy"].flatMap((name) => [name, name.toUpperCase()]);
const AUTHORITIES = ["GIT_SSL_CAINFO", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"];

beforeEach(() => {
  for (const name of [...PROXIES, ...AUTHORITIES, "no_proxy", "NO_PROXY"]) vi.stubEnv(name, undefined);
  return resolveTestNames();
});
afterEach(() => vi.unstubAllEnvs());

const ok = (_, response) => response.end("ok");
const post = (url, more = {}) =>
  exchange({ method: "POST", url, headers: {}, body: "x", timeoutMs: 10_000, ...more });
const get = (url, more = {}) => post(url, { method: "GET", body: undefined, ...more });
const named = (url) => url.replace("127.0.0.1", "plain.test");
const neverSent = (words) => ({ mayHaveArrived: false, cause: expect.stringMatching(words) });

describe("proxies", () => {
  test.each(["https_proxy", "HTTPS_PROXY", "all_proxy"])(
    "%s tunnels TLS, but not to loopback or no_proxy",
    async (name) => {
      const [authority, proxy] = [privateAuthority(), await startProxy()];
      const url = await authority.serve("api", ok);
      vi.stubEnv(name, proxy.url)
        .stubEnv("SSL_CERT_FILE", authority.file)
        .stubEnv("no_proxy", "near.corp.test");
      for (const host of ["api.corp.test", "near.corp.test", "127.0.0.1"])
        expect((await post(url.replace("api.corp.test", host))).body).toBe("ok");
      expect(proxy.seen).toEqual(["CONNECT api.corp.test"]);
    },
  );

  test("plain HTTP is shown to a proxy only for a remote's own origin, and only by http_proxy", async () => {
    const [url, proxy] = [named(await listen(ok)), await startProxy()];
    const remote = { url: `${url}/project.git` };
    for (const name of PROXIES) vi.stubEnv(name, proxy.url);
    const answers = [await post(url), await post(url, { remote: { url: "https://plain.test/project.git" } })];
    vi.stubEnv("http_proxy", undefined);
    answers.push(await post(url, { remote }));
    expect(proxy.seen).toEqual([]);
    vi.stubEnv("http_proxy", proxy.url);
    answers.push(await post(url, { remote }));
    expect(proxy.seen).toEqual(["POST plain.test"]);
    expect(answers.map(({ body }) => body)).toEqual(["ok", "ok", "ok", "ok"]);
  });

  test.each([
    ["refuses", (socket) => socket.end("HTTP/1.1 407 No\r\n\r\n"), /407/],
    ["hangs up", (socket) => socket.destroy(), /Proxy Connection failed/],
    ["is silent", () => {}, /timed out|Timeout/],
  ])("nothing was sent through one that %s", async (_, onConnect, words) => {
    const proxy = Object.assign(await startProxy(), { onConnect });
    vi.stubEnv("https_proxy", proxy.url);
    expect(await post("https://api.corp.test:1/", { timeoutMs: 2_000 })).toMatchObject(neverSent(words));
    const remote = open("https://git.corp.test:1/project.git", { limits: { timeoutMs: 500 } });
    expect((await refusalOf(remote.probe())).code).toBe("remote_unreachable");
  });

  test("a push that a proxy turns away for want of a login is refused, and is not unknown", async () => {
    const setting = await httpProject();
    await commitFiles(setting.work, { "a.txt": "a" });
    const proposal = await propose({
      ...setting,
      remote: open(named(setting.url), { credential: async () => TOKEN }),
    });
    vi.stubEnv("http_proxy", await listen((_, response) => response.writeHead(407).end()));
    expect(await proposal.send()).toMatchObject({ outcome: "refused", reason: { code: "push_failed" } });
  });

  test.each(["http://user:planted@[", "ftp://user:planted@127.0.0.1:1"])(
    "%s is named, without its password",
    async (url) => {
      vi.stubEnv("https_proxy", url);
      const answer = await post("https://api.corp.test:1/");
      expect(answer).toMatchObject(neverSent(/^https_proxy must be/));
      expect(answer.cause).not.toContain("planted");
    },
  );
});

describe("private authorities", () => {
  test.each(AUTHORITIES)(
    "the one in %s is trusted beside a remote's own, except at that remote",
    async (name) => {
      const [shared, own] = [privateAuthority(), privateAuthority()];
      const url = await shared.serve("api", ok);
      const remote = { url: "https://git.corp.test/project.git", caFile: own.file };
      expect(await post(url, { remote })).toMatchObject(neverSent(/certificate/));
      vi.stubEnv(name, shared.file);
      expect((await post(url, { remote })).body).toBe("ok");
      expect((await post(await own.serve("api", ok), { remote })).body).toBe("ok");
      expect(await post(url, { remote: { ...remote, url } })).toMatchObject(neverSent(/certificate/));
    },
  );

  test("a call to GitHub that fails in TLS was never sent", async () => {
    const api = await privateAuthority().serve("api", ok);
    const answer = await askForge({ api, owner: "o", repo: "r", token: async () => TOKEN }, "POST /pulls");
    expect(answer).toMatchObject({ wasSent: false, message: expect.stringContaining("certificate") });
  });
});

test("a write never meets a kept connection that went stale, and one that is cut may have arrived", async () => {
  const used = new Set();
  const url = await listen(({ socket, url }, response) => {
    if (used.has(socket) || url === "/cut") return socket.destroy();
    used.add(socket);
    response.end("ok");
  });
  expect([(await get(url)).body, (await post(url)).body, (await post(url)).body]).toEqual(["ok", "ok", "ok"]);
  expect(await post(`${url}/cut`)).toMatchObject({ status: undefined, mayHaveArrived: true });
});

test("an answer is bounded in size and in time", async () => {
  const url = await listen(({ url }, response) =>
    url === "/large" ? response.end(Buffer.alloc(4 * 2 ** 20 + 1)) : response.write("never ends"),
  );
  expect(await post(`${url}/large`)).toMatchObject({
    cause: "the answer is over 4 MiB",
    mayHaveArrived: true,
  });
  expect((await post(url, { timeoutMs: 1_000 })).cause).toMatch(/timed out|Timeout/);
});

test("a login in the URL is sent, unless a header says otherwise", async () => {
  const origin = await listen(({ headers }, response) => response.end(headers.authorization));
  const url = origin.replace("//", "//me:a%40b@");
  expect((await post(url)).body).toBe(`Basic ${btoa("me:a@b")}`);
  expect((await post(url, { headers: { Authorization: "Bearer t" } })).body).toBe("Bearer t");
});

test("only a read that asks follows a redirect: never out of TLS, and with no credential to another origin", async () => {
  const authority = privateAuthority();
  const location = await listen(({ headers }, response) => response.end(headers.authorization ?? "none"));
  const redirect = ({ url }, response) =>
    response.writeHead(307, { location: url === "/loop" ? url : location }).end();
  const [url, secure] = [await listen(redirect), await authority.serve("api", redirect)];
  vi.stubEnv("SSL_CERT_FILE", authority.file);
  const asked = { follows: "any origin", headers: { authorization: TOKEN } };
  expect((await get(url, asked)).body).toBe("none");
  const stopped = [get(url), post(url, asked), get(secure, asked), get(`${url}/loop`, asked)];
  expect((await Promise.all(stopped)).map(({ status }) => status)).toEqual([307, 307, 307, 307]);
});

describe.each([
  ["seconds", () => "600"],
  ["a date", () => new Date(Date.now() + 600_000).toUTCString()],
])("Retry-After in %s", (_, after) => {
  const aboutTenMinutes = expect.toSatisfy((ms) => ms > 500_000 && ms <= 600_000);
  const limit = (status) =>
    vi.fn((_, response) => response.writeHead(status, { "retry-after": after() }).end());

  test("holds back the next request", async () => {
    const handle = limit(503);
    const url = await listen(handle);
    expect(await post(url)).toMatchObject({ status: 503, retryAfterMs: aboutTenMinutes });
    expect(await post(url)).toMatchObject({ ...neverSent(/pause/), retryAfterMs: aboutTenMinutes });
    expect(handle).toHaveBeenCalledTimes(1);
  });

  test.each([
    [429, aboutTenMinutes],
    [503, undefined],
  ])("makes GitHub's %i a rate limit only if that is a refusal", async (status, retryAfterMs) => {
    const access = { api: await listen(limit(status)), owner: "o", repo: "r", token: async () => TOKEN };
    expect((await askForge(access, "POST /pulls")).retryAfterMs).toEqual(retryAfterMs);
  });

  test("puts a push off, and leaves the upstream alone", async () => {
    const setting = await httpProject();
    await commitFiles(setting.work, { "a.txt": "a" });
    const proposal = await propose(setting);
    setting.host.intercept = limit(429);
    for (const code of ["push_failed", "remote_unreachable"])
      expect(await proposal.send()).toMatchObject({
        outcome: "refused",
        reason: { code },
        retryAfterMs: aboutTenMinutes,
      });
    expect((await refusalOf(setting.remote.probe())).message).toContain("pause");
    expect(setting.host.intercept).toHaveBeenCalledTimes(1);
  });
});

test.each(["soon", "-5", "0"])("a Retry-After of %s holds nothing back", async (after) => {
  const url = await listen((_, response) => response.writeHead(429, { "retry-after": after }).end());
  expect([(await post(url)).retryAfterMs, (await post(url)).status]).toEqual([undefined, 429]);
});
