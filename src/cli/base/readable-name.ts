import { randomInt } from "node:crypto";

const QUALITIES = `amber bold brisk calm clear cool crisp dawn deep dry dusk early fair far firm fresh gentle golden
grand green grey hidden high keen late level light lone long low mellow mild misty mossy narrow near north old open pale
plain quick quiet rapid rocky round royal sandy sharp silent silver slow snowy soft south steady steep still sunny swift
tall warm wide wild`.split(/\s+/);

const PLACES = `bank basin bay beach bluff bridge brook canyon cape cave cliff coast cove crag creek crest dale delta
dune falls fell fen field fjord ford forest glade glen gorge grove harbour heath hill hollow inlet island knoll lake ledge
marsh meadow mesa moor oasis pass path peak plateau pond pool reef ridge river shore slope spring stream summit tarn
trail tundra vale valley wood`.split(/\s+/);

/** A name that can be said aloud, such as `misty-ridge-42`. One of about 370,000. */
export function readableName(): string {
  return `${QUALITIES[randomInt(QUALITIES.length)]}-${PLACES[randomInt(PLACES.length)]}-${randomInt(10, 100)}`;
}
