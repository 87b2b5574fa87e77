// Pages import the client from the door. Here they are checked against its source.
declare module "*/_tierhost/client.js" {
  export * from "tierhost-client";
}
