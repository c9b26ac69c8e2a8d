// Deploys to Cloudflare. See docs/deployment.md.
import { fileURLToPath } from "node:url";
import { Command, Option } from "commander";
import { awaitHealth, DeployError, deploy } from "./deploy/steps.mjs";
import { wrangler } from "./deploy/wrangler.mjs";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const regions = ["weur", "eeur", "apac", "oc", "wnam", "enam"];
const options = new Command("npm run deploy --")
  .description("Create what is missing in a Cloudflare account, migrate the database and deploy the Worker.")
  .option("--dry-run", "bundle the Worker and check its config, without reaching Cloudflare")
  .addOption(new Option("--location <region>", "where to put a new database and bucket").choices(regions))
  .parse()
  .opts();
// `npm run deploy --dry-run`, without the two dashes, gives the flag to npm. That must not deploy.
const dryRun = options.dryRun || process.env.npm_config_dry_run === "true";
const configFile = dryRun ? ".wrangler/dry-run.json" : ".wrangler/cloudflare.json";

try {
  const url = deploy({ wrangler, say: console.log, env: process.env, configFile, location: options.location, dryRun });
  if (url) {
    await awaitHealth(url);
    console.log(`Cairn is running. To make an owner and its token, with CAIRN_ADMIN_TOKEN set:\n`);
    console.log(`  CAIRN_URL=${url} node dist/cli.js admin owners create NAME`);
  } else if (!dryRun) console.log("Deployed without a workers.dev address. Check /health on your own domain.");
} catch (error) {
  if (!(error instanceof DeployError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
