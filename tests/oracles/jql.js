// Reads a JSON list of JQL queries, and prints the syntax errors of each.
const { JastBuilder } = require("@atlaskit/jql-ast");

const queries = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(queries.map((query) => new JastBuilder().build(query).errors.map((error) => error.message))));
