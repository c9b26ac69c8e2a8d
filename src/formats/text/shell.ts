/** Quotes `word`, if necessary, so that a POSIX shell reads it as exactly one argument. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
