declare module "proxy-from-env" {
  /** The proxy that the environment names for a URL, or "" if there is none or NO_PROXY names the host. */
  export function getProxyForUrl(url: { protocol: string; host: string; port?: string }): string;
}
