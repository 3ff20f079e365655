// chdb_server.cjs CHDB FOLDER: a current ClickHouse engine, behind as much of the HTTP interface as hotprobe uses.
// Statements, settings and rows reach the engine unchanged. Prints its port.
const { readFileSync, writeFileSync } = require("node:fs");
const { createServer } = require("node:http");
const { buffer } = require("node:stream/consumers");

const [library, folder] = process.argv.slice(2);
const session = new (require(library).Session)(`${folder}/data`);
const [input, output] = [`${folder}/input`, `${folder}/output`];
const ofHttp = /^(query|wait_end_of_query|default_format|.*_structure)$/;

function answer(parameters, body) {
  const undo = [];
  try {
    for (const [name, value] of parameters) {
      if (ofHttp.test(name)) continue;
      session.query(`SET ${name} = '${value}'`);
      undo.push(`SET ${name} = DEFAULT`);
    }
    const sql = parameters.get("query");
    if (sql.startsWith("INSERT")) {
      // A replicated table would swallow rows that it has seen before. This engine has none, so it refuses instead.
      session.query("SELECT throwIf(getSetting('deduplicate_insert') != 'disable', 'it would deduplicate')");
      writeFileSync(input, body);
      return session.query(sql.replace(" FORMAT ", ` FROM INFILE '${input}' FORMAT `));
    }
    if (!sql.startsWith("SELECT")) return session.query(sql);
    for (const [, name, rows] of body.toString().matchAll(/ name="(\w+)".*\r\n\r\n([\d\n]*)/g)) {
      writeFileSync(input, rows);
      session.query(`CREATE TEMPORARY TABLE ${name} (${parameters.get(`${name}_structure`)})`);
      undo.push(`DROP TEMPORARY TABLE ${name}`);
      session.query(`INSERT INTO ${name} FROM INFILE '${input}' FORMAT TabSeparated`);
    }
    const [select, format = parameters.get("default_format")] = sql.split(" FORMAT ");
    session.query(`${select} INTO OUTFILE '${output}' TRUNCATE FORMAT ${format}`);
    return readFileSync(output);
  } finally {
    for (const statement of undo) session.query(statement);
  }
}

const server = createServer(async (request, response) => {
  const body = await buffer(request);
  try {
    response.end(answer(new URLSearchParams(request.url.slice(2)), body));
  } catch (error) {
    console.error(error.message);
    response.writeHead(500).end(error.message);
  }
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
