/** Taken when the module loads, so that a test which fakes its timers later does not stop the saver. */
export const realSetTimeout = setTimeout;

/** Work that is under way in each session, for later calls to wait for. */
export class WorkUnderWay {
  private readonly bySession = new Map<string, Promise<void>>();

  add(session: string, work: Promise<unknown>): void {
    const all = Promise.allSettled([this.bySession.get(session), work]).then(() => {
      if (this.bySession.get(session) === all) this.bySession.delete(session);
    });
    this.bySession.set(session, all);
  }

  /** Resolves when all that has been added so far has succeeded or failed. Undefined if nothing is under way. */
  ended(session: string): Promise<void> | undefined {
    return this.bySession.get(session);
  }
}
