// This module imports the host's interfaces, which wit/plugin.wit describes.

export { default as browser } from "wasmcrawl:plugin/browser@0.1.0";
export { default as bulk } from "wasmcrawl:plugin/bulk@0.1.0";
export { default as content } from "wasmcrawl:plugin/content@0.1.0";
export { default as declarations } from "wasmcrawl:plugin/declarations@0.1.0";
export { default as document } from "wasmcrawl:plugin/document@0.1.0";
export { default as extract } from "wasmcrawl:plugin/extract@0.1.0";
export { default as forms } from "wasmcrawl:plugin/forms@0.1.0";
export { default as host } from "wasmcrawl:plugin/host@0.1.0";
export { default as output } from "wasmcrawl:plugin/output@0.1.0";
export { default as response } from "wasmcrawl:plugin/response@0.1.0";
export { default as store } from "wasmcrawl:plugin/store@0.1.0";
export { default as urls } from "wasmcrawl:plugin/urls@0.1.0";
