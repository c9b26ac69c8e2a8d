/** A map with a budget. The entry used longest ago goes first. */
export class Recent<Value> {
  private readonly budget: number;
  private readonly onEvict: (value: Value) => void;
  private readonly entries = new Map<string, { value: Value; cost: number }>();
  private used = 0;

  constructor(budget: number, onEvict: (value: Value) => void = () => {}) {
    this.budget = budget;
    this.onEvict = onEvict;
  }

  /** What the entries cost together. */
  get cost(): number {
    return this.used;
  }

  get(key: string): Value | undefined {
    const entry = this.entries.get(key);
    if (!entry) return undefined;
    this.entries.delete(key);
    this.entries.set(key, entry);
    return entry.value;
  }

  set(key: string, value: Value, cost: number): void {
    this.delete(key);
    if (cost > this.budget) {
      this.onEvict(value);
      return;
    }
    for (const [oldest, entry] of this.entries) {
      if (this.used + cost <= this.budget) break;
      this.delete(oldest);
      this.onEvict(entry.value);
    }
    this.entries.set(key, { value, cost });
    this.used += cost;
  }

  delete(key: string): void {
    this.used -= this.entries.get(key)?.cost ?? 0;
    this.entries.delete(key);
  }

  *values(): Generator<Value, void> {
    for (const { value } of this.entries.values()) yield value;
  }
}
