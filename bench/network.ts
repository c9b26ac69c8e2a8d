import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";

export async function listen(server: Server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as AddressInfo).port;
}

/** Gives work another URL for the same server, through which each round trip takes so much longer. */
export async function withDelay<Result>(
  url: string,
  roundTripMs: number,
  work: (url: string) => Promise<Result>,
): Promise<Result> {
  const target = new URL(url);
  const sockets = new Set<Socket>();
  const forward = (from: Socket, to: Socket): void => {
    sockets.add(from.setNoDelay());
    // Timers of one length fire in the order in which they were set.
    const later = (action: () => void) => setTimeout(action, roundTripMs / 2);
    from.on("data", (chunk) => later(() => to.write(chunk)));
    from.on("close", () => later(() => to.end()));
    from.on("error", () => to.destroy());
  };
  const proxy = createServer((client) => {
    const server = connect(Number(target.port || 5432), target.hostname);
    forward(client, server);
    forward(server, client);
  });
  const delayed = new URL(url);
  delayed.host = `127.0.0.1:${await listen(proxy)}`;
  try {
    return await work(delayed.href);
  } finally {
    proxy.close();
    for (const socket of sockets) socket.destroy();
  }
}
