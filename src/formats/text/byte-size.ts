const UNITS = ["B", "kB", "MB", "GB", "TB"];

/** A size in decimal units, rounded for reading: `999 B`, `1.5 kB`, `25 GB`. */
export function formatBytes(bytes: number): string {
  let size = bytes;
  let unit = 0;
  while (size >= 999.5 && unit < UNITS.length - 1) {
    size /= 1000;
    unit++;
  }
  return `${size.toFixed(unit > 0 && size < 9.95 ? 1 : 0)} ${UNITS[unit]}`;
}
