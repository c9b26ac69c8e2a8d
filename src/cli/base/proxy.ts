import type { Agent } from "node:http";

export interface Proxy {
  agent: Agent;
  /** Its host and port, for messages. Its URL may hold a password. */
  host: string;
}

const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;

const proxies = new Map<string, Promise<Proxy | undefined>>();

/** The proxy that the environment names for a URL, if any. One is kept for each server, so connections are reused. */
export function proxyFor(url: string): Promise<Proxy | undefined> {
  const { origin } = new URL(url);
  const proxy = proxies.get(origin) ?? findProxy(new URL(origin));
  proxies.set(origin, proxy);
  return proxy;
}

/** The libraries are loaded only once a variable is found to be set, because a hook must start fast. */
export async function findProxy(server: URL): Promise<Proxy | undefined> {
  const isSecure = server.protocol === "https:";
  const variable = isSecure ? "HTTPS_PROXY" : "HTTP_PROXY";
  const given = (process.env[variable.toLowerCase()] || process.env[variable])?.trim();
  if (!given || (await isExempt(server))) return undefined;

  const text = given.includes("://") ? given : `http://${given}`;
  const address = URL.canParse(text) ? new URL(text) : undefined;
  // To a proxy on another machine, a loopback address means that machine.
  if (LOOPBACK.test(server.hostname) && !LOOPBACK.test(address?.hostname ?? "")) return undefined;
  if (!address || !/^https?:$/.test(address.protocol)) {
    throw new Error(`${variable} must be an address like http://proxy.example.com:3128`);
  }
  const ProxyAgent = isSecure
    ? (await import("https-proxy-agent")).HttpsProxyAgent
    : (await import("http-proxy-agent")).HttpProxyAgent;
  return { agent: new ProxyAgent(address, { keepAlive: true }), host: address.host };
}

/**
 * Whether NO_PROXY names the server. As in curl, `example.com` covers its subdomains. The library takes it for that
 * one host, so it is asked about each parent domain too.
 */
async function isExempt({ protocol, host }: URL): Promise<boolean> {
  const { getProxyForUrl } = await import("proxy-from-env");
  const domains = host.split(".").map((_, index, labels) => labels.slice(index).join("."));
  return domains.some((domain) => getProxyForUrl({ protocol, host: domain, port: /:(\d+)$/.exec(host)?.[1] }) === "");
}
