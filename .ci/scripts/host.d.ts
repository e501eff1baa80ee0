// The compiler makes these modules from wit/plugin.wit.
declare module "wasmcrawl:*";
