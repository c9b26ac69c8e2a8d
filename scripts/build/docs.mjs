import { cpSync, mkdirSync } from "node:fs";

mkdirSync("dist/web/docs", { recursive: true });
cpSync("src/web/docs", "dist/web/docs", { recursive: true });
for (const file of ["swagger-ui-bundle.js", "swagger-ui-bundle.js.LICENSE.txt", "swagger-ui.css", "LICENSE", "NOTICE"])
  cpSync(`node_modules/swagger-ui-dist/${file}`, `dist/web/docs/${file}`);
