/*
 * The `sql` tag is ours because the queries are put together from fragments, and D1 allows only 100 parameters in a
 * statement, so equal values must share one. docs/design.md, under "Reading the SQL", explains the table aliases and the
 * idioms that steer SQLite's planner: CROSS JOIN, a unary plus, and INDEXED BY.
 */

type Param = string | number | null;

/** A statement or a fragment of one. `Row` is what it selects. */
export class Sql<Row = unknown> {
  declare readonly row: Row;
  readonly strings: readonly string[];
  readonly values: readonly (Sql | Param | boolean)[];

  constructor(strings: readonly string[], values: readonly (Sql | Param | boolean)[]) {
    this.strings = strings;
    this.values = values;
  }
}

/** Values become bound parameters and fragments are spliced in, so no user's text ever becomes SQL. */
export function sql<Row = unknown>(strings: TemplateStringsArray, ...values: (Sql | Param | boolean)[]): Sql<Row> {
  return new Sql(strings, values);
}

export function join(fragments: Sql[], separator: ", " | " AND " | " + "): Sql {
  return new Sql(["", ...fragments.map((_, index) => (index + 1 < fragments.length ? separator : ""))], fragments);
}

/** The conjunction of the conditions that are given. */
export function and(...conditions: (Sql | false | undefined)[]): Sql {
  const given = conditions.filter((condition) => condition instanceof Sql).map((condition) => sql`(${condition})`);
  return given.length > 0 ? join(given, " AND ") : sql`1`;
}

/** Text of the program's own as SQL, such as a column's name. Never give it a user's text. */
export function raw(text: string): Sql {
  return new Sql([text], []);
}

/** Puts a name in a statement's text, as a comment. D1's query insights show it, and a test can stop the call there. */
export function named<Row>(name: string, statement: Sql<Row>): Sql<Row> {
  return sql`${raw(`/* ${name} */`)} ${statement}`;
}

/** Turns a statement into its text and its parameters. Equal values share a parameter. */
export function compile(statement: Sql): { text: string; params: Param[] } {
  const numbers = new Map<Param, number>();
  const render = ({ strings, values }: Sql): string =>
    values.reduce<string>((text, value, index) => {
      if (value instanceof Sql) return text + render(value) + strings[index + 1];
      // SQLite plans with the value of a LIMIT, so it would compile the statement again each time that one is bound.
      if (Number.isSafeInteger(value) && strings[index]?.endsWith("LIMIT ")) return text + value + strings[index + 1];
      const param = typeof value === "boolean" ? Number(value) : value;
      if (!numbers.has(param)) numbers.set(param, numbers.size + 1);
      return `${text}?${numbers.get(param)}${strings[index + 1]}`;
    }, strings[0] ?? "");
  return { text: render(statement), params: [...numbers.keys()] };
}
