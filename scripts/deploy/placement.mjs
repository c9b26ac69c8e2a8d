/** D1's and R2's regions. A Worker is placed by naming a cloud region, so each has one that lies within it. */
export const REGIONS = {
  weur: "aws:eu-west-2",
  eeur: "aws:eu-central-1",
  apac: "aws:ap-southeast-1",
  oc: "aws:ap-southeast-2",
  wnam: "aws:us-west-1",
  enam: "aws:us-east-1",
};

/** A nearer cloud region for the data centres, by airport code, that lie far from their region's. */
const DATA_CENTRES = {
  NRT: "aws:ap-northeast-1",
  KIX: "aws:ap-northeast-3",
  ICN: "aws:ap-northeast-2",
  HKG: "aws:ap-east-1",
  SEA: "aws:us-west-2",
  ORD: "aws:us-east-2",
};

/**
 * Where the database is, from the `meta` of a query's result. The database itself is asked at every deploy, so no file
 * has to remember the region, and a deploy from another machine places the Worker in the same way. `asked` stands in if
 * the result names no region. Returns undefined if neither does.
 */
export function locate(meta, asked) {
  const served = meta?.served_by_region?.toLowerCase();
  const region = served in REGIONS ? served : asked;
  return region && { region, cloudRegion: DATA_CENTRES[meta?.served_by_colo] ?? REGIONS[region] };
}

/** Places the Worker in `config` beside the database, unless wrangler.toml has a placement. Returns what to tell the user. */
export function placeWorker(config, place) {
  if (config.placement) return "The Worker is placed as wrangler.toml says.";
  if (!place) {
    return "Cloudflare did not say where the database is, so the Worker is not placed. Run this again with --location.";
  }
  config.placement = { region: place.cloudRegion };
  return `The database is in ${place.region}, so the Worker is placed there, near ${place.cloudRegion}.`;
}
