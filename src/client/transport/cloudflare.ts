/** Cloudflare's number for an error, in its plain text, JSON and HTML pages. */
const ERROR_NUMBER = /(?:error[ _-]code\W{1,4}|\bError )(1\d{3})\b/i;

const FIREWALL = "A firewall or bot rule of the domain refused it. Exempt Cairn's address from that rule.";
const HINTS: Record<string, string> = {
  1010: "Cloudflare refuses this User-Agent. Send another, or turn off the domain's Browser Integrity Check.",
  1015: "A rate limiting rule of the domain refused it.",
  1020: FIREWALL,
  1027: "The Free plan's requests for today are used up. Cairn needs Workers Paid.",
  1042: "No Worker answers at this address. Check the url.",
  1101: "The Worker crashed. Its log says why.",
  1102: "The Worker ran out of CPU time or memory, perhaps after the work was done. Cairn needs Workers Paid.",
  403: FIREWALL,
  404: "No Worker answers at this address. Check the url.",
  413: "The body is larger than Cloudflare allows.",
  414: "The URL is longer than Cloudflare allows.",
};

/** Describes an error answer that is not Cairn's, if Cloudflare sent it. */
export function describeCloudflareError(
  status: number,
  headers: { get(name: string): string | null },
  body: string,
): { sender: string; hint: string; details: Record<string, unknown> } | undefined {
  const ray = headers.get("cf-ray") ?? undefined;
  if (ray === undefined && headers.get("server")?.toLowerCase() !== "cloudflare") return undefined;
  const number = ERROR_NUMBER.exec(body)?.[1];
  return {
    sender: `Cloudflare itself${number ? ` (its error ${number})` : ""}`,
    hint: HINTS[number ?? status] ?? (status >= 500 ? "Try again." : "Check the url, and the domain's security rules."),
    details: { cloudflareError: number ? Number(number) : undefined, ray },
  };
}
