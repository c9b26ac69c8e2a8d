/** Names that public DNS does not resolve: a name without a dot, such as a container's, and the reserved endings. */
const PRIVATE_NAME = /^[^.]+$|\.(localhost|local|internal|home\.arpa)$/;
/** Loopback, unspecified, unique local (fc00::/7) and link-local (fe80::/10) addresses. */
const PRIVATE_IPV6 = /^\[(::1?\]|f[cd][\da-f]{2}:|fe[89ab][\da-f]:)/;
const IPV4_IN_IPV6 = /^\[::ffff:([\da-f]{1,4}):[\da-f]{1,4}\]$/;

/**
 * Whether a request to `url` stays on this machine or on a private network. It decides by the text alone. `URL` has
 * already put the host into its one canonical form, so `0x7f.1` arrives here as `127.0.0.1`.
 */
export function hasPrivateHost(url: string): boolean {
  const host = new URL(url).hostname.replace(/\.$/, "");
  const mapped = IPV4_IN_IPV6.exec(host)?.[1];
  if (mapped) return isPrivateIpv4(Number.parseInt(mapped, 16) >> 8, Number.parseInt(mapped, 16) & 255);
  if (host.startsWith("[")) return PRIVATE_IPV6.test(host);
  const ipv4 = /^(\d+)\.(\d+)\.\d+\.\d+$/.exec(host);
  return ipv4 ? host === "0.0.0.0" || isPrivateIpv4(Number(ipv4[1]), Number(ipv4[2])) : PRIVATE_NAME.test(host);
}

/** Takes the first two bytes of an address. 100.64.0.0/10 is the shared range, which VPNs such as Tailscale use. */
function isPrivateIpv4(first: number, second: number): boolean {
  return (
    first === 127 ||
    first === 10 ||
    (first === 172 && second >= 16 && second < 32) ||
    (first === 192 && second === 168) ||
    (first === 169 && second === 254) ||
    (first === 100 && second >= 64 && second < 128)
  );
}
