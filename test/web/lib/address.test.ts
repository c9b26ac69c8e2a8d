import { hrefOf, parseAddress, splitSignInLink } from "../../../src/web/lib/address.js";

it("keeps any session id through an address", () => {
  const address = { view: "session", session: "a/b%2F?#&token=x 新+", at: "c1", tab: "files", file: "x y/z" };
  expect(parseAddress(hrefOf(address))).toEqual(address);
  expect(splitSignInLink(hrefOf(address))).toBeUndefined();
});

it("opens the sessions for an address that it cannot read", () => {
  expect(parseAddress("#%E0%A4%A&tab=nothing")).toEqual({ view: "sessions" });
});

it("takes the token out of a sign-in link and keeps the rest", () => {
  expect(splitSignInLink("#token=secret&session=run")).toEqual({ token: "secret", rest: "#session=run" });
});
