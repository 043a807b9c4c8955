// Reads a JSON list of wiki markup texts, and prints the ADF document of each.
const { WikiMarkupTransformer } = require("@atlaskit/editor-wikimarkup-transformer");

const transformer = new WikiMarkupTransformer();
const texts = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(texts.map((text) => transformer.parse(text).toJSON())));
