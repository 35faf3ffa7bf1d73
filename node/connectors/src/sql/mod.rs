//! `receive: sql` and `send: sql`: their options, and the checks of them.

mod call;
mod cell;
mod database;
mod document;
mod driver;
mod keys_table;
mod mysql;
mod postgres;
mod receive;
mod send;
mod sql_server;
mod statement;

use std::time::Duration;

use fermata_language::transport::{
    ATTEMPTS, Grammar, Key, Options, POLLING, PerMessage, RECEIVING, REPLY, SENDING, Shape,
    Transport, optional, required,
};
use fermata_language::{Guarantee, MessageType, Name, ReceiveEndpoint, SendEndpoint, did_you_mean};

use self::call::Call;
use self::database::Database;
use self::document::Layout;
use self::receive::Query;
use self::send::SqlSink;
use self::statement::{Dialect, Statement};
use crate::net::{EVERY, LOGIN, Scheme, Security, Server, WITH_TLS, every};
use crate::{sink, source};

const DEFAULT_QUERY_TIMEOUT: Duration = Duration::from_secs(5 * 60);

const fn scheme(name: &'static str, port: u16) -> Scheme {
    Scheme { name, port, security: Security::Negotiated }
}

static SCHEMES: [Scheme; 5] = [
    scheme("postgres", 5432),
    scheme("sqlserver", 1433),
    scheme("mysql", 3306),
    scheme("postgresql", 5432),
    scheme("mariadb", 3306),
];

const URL: Key = required(
    "url",
    Shape::Text,
    "such as postgres://app@db.example/shop, or sqlserver:// or mysql://",
);
const PARAMETER: PerMessage = PerMessage { noun: "a parameter", may_read_secrets: false };

static RECEIVE_KEYS: [Key; 8] = [
    required("receive", Shape::Choice(&["sql"]), "takes each row that a query returns"),
    URL,
    required(
        "query",
        Shape::Text,
        "a SELECT, a statement that returns the rows it changes, or a call of a procedure",
    ),
    optional(
        "key",
        Shape::OneOrMore(&Shape::Text),
        "the columns that tell rows apart; by default, those that `after` reads, or else all",
    ),
    optional(
        "after",
        Shape::Text,
        "the statement that takes a published row out of the query; `:name` is the \
         row's column",
    ),
    optional("body", Shape::Text, "the column that holds the message; by default, the whole row"),
    EVERY,
    optional(
        "timeout",
        Shape::Duration,
        "how long the database may take to answer; by default, 5m",
    ),
];

pub(crate) static RECEIVE: Transport = Transport::Receive {
    grammar: Grammar {
        noun: "an sql receive port",
        keys: &[&RECEIVE_KEYS, &LOGIN, &WITH_TLS, &POLLING, &RECEIVING],
    },
    compile: compile_receive,
};

static SEND_KEYS: [Key; 6] = [
    required("send", Shape::Choice(&["sql"]), "runs a statement for each message"),
    URL,
    required(
        "statement",
        Shape::Text,
        "one statement, or on SQL Server several, in which `:name` is a parameter",
    ),
    optional(
        "parameters",
        Shape::Named(&Shape::Any),
        "a value for each `:name`, which may read `message` and `item`",
    ),
    optional(
        "for_each",
        Shape::Expression,
        "a list from `message`; the statement runs for each `item`, in one transaction",
    ),
    optional(
        "outputs",
        Shape::Named(&Shape::Text),
        "a procedure's output parameters, with their SQL types",
    ),
];

static BACKUP_KEYS: [Key; 1] = [optional(
    "delivery",
    Shape::Choice(&["exactly_once", "at_least_once"]),
    "at_least_once needs no table of keys; by default, exactly_once",
)];

pub(crate) static SEND: Transport = Transport::Send {
    grammar: Grammar {
        noun: "an sql send port",
        keys: &[&SEND_KEYS, &LOGIN, &WITH_TLS, &SENDING, &ATTEMPTS, &REPLY],
    },
    backup: Grammar {
        noun: "an sql backup",
        keys: &[&SEND_KEYS, &LOGIN, &WITH_TLS, &BACKUP_KEYS, &ATTEMPTS],
    },
    compile: compile_send,
};

fn compile_receive(mut options: Options<'_, '_>) -> Option<ReceiveEndpoint> {
    let (every, body) = (every(&mut options), options.text("body"));
    let timeout = options.duration("timeout").map_or(DEFAULT_QUERY_TIMEOUT, |it| it.unsigned_abs());
    let (key, layout) = (options.texts("key"), Layout::of(&options, "type"));
    let database = database(&mut options)?;
    let [query, after] =
        ["query", "after"].map(|key| statement(&mut options, key, database.dialect));
    let query = query?;
    if let Some(name) = query.names.first() {
        options
            .error("query", format!("nothing gives :{name} a value"))
            .help("a query has no parameters; it may read ${settings.NAME}");
    }
    if after.as_ref().is_some_and(|it| it.names.is_empty()) && query.only_reads() {
        options
            .error(
                "after",
                "this would also mark rows that have come since the query, which would be lost",
            )
            .help("name the row, as in WHERE id = :id");
    }
    if key.is_empty() && query.is_plain_write() {
        options
            .warning(
                "query",
                "after a crash, a row that this gives a new value would be published again",
            )
            .help("name the columns that tell rows apart under `key`");
    }
    let is_of_rows =
        |it: &MessageType| ["json", "xml", "text", "bytes"].contains(&it.format.name());
    if body.is_none() && !options.types("type").all(is_of_rows) {
        options
            .error("type", "a row is JSON or XML")
            .help("name the column that holds the document under `body`");
    }
    let address = database.server.address.clone();
    let query = Query { database, query, key, after, body, layout, every, timeout };
    if query.after.is_some() && query.marks_groups() && query.query.has_limit {
        options
            .error("query", "`after` does not name the row's `key`, so it may mark rows past this limit, which would be lost")
            .help("leave the limit out, or have `after` read each column of `key`");
    }
    Some(options.receiver(address, source::from(query)))
}

fn compile_send(mut options: Options<'_, '_>) -> Option<SendEndpoint> {
    let for_each = options.expression("for_each", "`for_each`");
    let given = match options.has("for_each") {
        true => options.item_templates("parameters", PARAMETER),
        false => options.templates("parameters", PARAMETER),
    };
    for (name, template) in &given {
        let is_path = |text: &Name| text.starts_with("message.") || text.starts_with("item.");
        if let Some(text) = options.constant("parameters", template).filter(is_path) {
            options
                .warning("parameters", format!("{name} is the text {text:?}"))
                .help(format!("write \"${{{text}}}\""));
        }
    }
    let outputs = options.named_texts("outputs");
    let is_exactly_once = matches!(options.choice("delivery"), None | Some("exactly_once"));
    let reply = options.has("reply").then(|| Layout::of(&options, "reply"));
    let database = database(&mut options)?;
    let mut statement = statement(&mut options, "statement", database.dialect)?;
    check_names(&mut options, &statement);
    let is_type =
        |text: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || "_(), ".contains(it));
    if let Some((name, _)) = outputs.iter().find(|(_, sql_type)| !is_type(sql_type)) {
        options.error("outputs", format!("{name} needs an SQL type, such as decimal(18, 2)"));
    }
    statement.outputs = outputs;

    let value_of = |name: &Name| given.iter().find(|it| it.0 == *name).map(|it| it.1.clone());
    let parameters = statement.names.iter().map(value_of).collect();
    let guarantee = if is_exactly_once { Guarantee::ExactlyOnce } else { Guarantee::AtLeastOnce };
    let address = database.server.address.clone();
    let sink =
        SqlSink::new(database, Call { statement, parameters, for_each }, reply, is_exactly_once);
    Some(options.sender(address, guarantee, sink::to(sink)))
}

fn database(options: &mut Options<'_, '_>) -> Option<Database> {
    const EXAMPLE: &str = "postgres://app@db.example/shop";
    let server = Server::compile(options, &SCHEMES, EXAMPLE)?;
    server.expect_user(options, EXAMPLE);
    let dialect = match server.scheme.name {
        "sqlserver" => Dialect::SqlServer,
        "mysql" | "mariadb" => Dialect::MySql,
        _ => Dialect::Postgres,
    };
    Some(Database { dialect, server })
}

fn statement(options: &mut Options<'_, '_>, key: &str, dialect: Dialect) -> Option<Statement> {
    if options.reads_message(key) {
        options
            .error(key, "a message's text in SQL could change the statement")
            .help("write :name in its place, and give the value under `parameters`");
        return None;
    }
    let text = options.text(key)?;
    Statement::parse(&text, dialect).map_err(|why| _ = options.error(key, why)).ok()
}

/// Every `:name` must have a value, and every value a use.
fn check_names(options: &mut Options<'_, '_>, statement: &Statement) {
    let declared = ["parameters", "outputs"].map(|key| (key, options.entry_names(key)));
    let all = || declared.iter().flat_map(|(_, names)| names).map(|it| &**it);
    let missing =
        Vec::from_iter(statement.names.iter().filter(|name| !all().any(|it| it == &***name)));
    for name in &missing {
        let help = did_you_mean(name, all()).map_or_else(
            || format!("add {name} to `parameters`"),
            |near| format!("did you mean :{near}?"),
        );
        options.error("statement", format!("nothing gives :{name} a value")).help(help);
    }
    for (key, names) in declared.iter().filter(|_| missing.is_empty()) {
        for name in names.iter().filter(|it| !statement.names.contains(it)) {
            options
                .error(key, format!("the statement has no :{name}"))
                .help(format!("write :{name} there, with no quotes around it"));
        }
    }
}
