// Deploys to Cloudflare. See docs/deployment.md.
import { fileURLToPath } from "node:url";
import { Command, InvalidArgumentError, Option } from "commander";
import { MOST_DATABASES } from "./deploy/databases.mjs";
import { DeployError } from "./deploy/error.mjs";
import { REGIONS } from "./deploy/placement.mjs";
import { awaitHealth, deploy } from "./deploy/steps.mjs";
import { wrangler } from "./deploy/wrangler.mjs";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

function parseCount(text) {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MOST_DATABASES) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from 1 to ${MOST_DATABASES}.`);
}

const options = new Command("npm run deploy --")
  .description("Create what is missing in a Cloudflare account, migrate the databases and deploy the Worker.")
  .option("--dry-run", "bundle the Worker and check its config, without reaching Cloudflare")
  .option("--databases <count>", "add databases up to this many (default: as many as there are)", parseCount)
  .addOption(
    new Option("--location <region>", "where to put a new deployment (default: near this machine)").choices(
      Object.keys(REGIONS),
    ),
  )
  .parse()
  .opts();
// `npm run deploy --dry-run`, without the two dashes, gives the flag to npm. That must not deploy.
const dryRun = options.dryRun || process.env.npm_config_dry_run === "true";
const configFile = dryRun ? ".wrangler/dry-run.json" : ".wrangler/cloudflare.json";

try {
  const { location, databases } = options;
  const deployed = deploy({ wrangler, say: console.log, env: process.env, configFile, location, databases, dryRun });
  if (deployed?.url) await awaitHealth(deployed);
  else if (deployed) console.log(`There is no workers.dev address. /health should show ${deployed.versionId}.`);
  if (deployed) {
    console.log("Cairn is deployed. With CAIRN_ADMIN_TOKEN set, check it, and then make an owner and its token:\n");
    console.log(`  export CAIRN_URL=${deployed.url ?? "https://YOUR-DOMAIN"}`);
    console.log("  node dist/cli.js doctor\n  node dist/cli.js admin owners create NAME");
  }
} catch (error) {
  if (!(error instanceof DeployError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
