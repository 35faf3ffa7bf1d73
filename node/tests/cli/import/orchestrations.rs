//! Orchestrations, run in virtual time.

use super::Imported;
use super::files::{module, promoting, property_schema, schema, shape, xpath};
use crate::sandbox::assert_holds;

fn code(text: &str) -> String {
    shape("VariableAssignment Code", &[("Expression", text)], &[])
}

fn log(value: &str) -> String {
    code(&format!("System.Diagnostics.Trace.WriteLine({value});"))
}

fn construct(text: &str) -> String {
    shape("Construct Make", &[], &[shape("MessageAssignment Assign", &[("Expression", text)], &[])])
}

/// A Send or a Receive. `what` is its name, its port and its message, and perhaps `Response`.
fn exchange(kind: &str, what: &str, more: &[(&str, &str)], children: &[String]) -> String {
    let words = Vec::from_iter(what.split(' ').chain(["Request"]));
    let own = [
        ("PortName", words[1]),
        ("MessageName", words[2]),
        ("OperationName", "Do"),
        ("OperationMessageName", words[3]),
    ];
    shape(&format!("{kind} {}", words[0]), &[&own, more].concat(), children)
}

fn send(what: &str) -> String {
    exchange("Send", what, &[], &[])
}

fn receive(what: &str) -> String {
    exchange("Receive", what, &[], &[])
}

fn start() -> String {
    exchange("Receive", "Start In order", &[("Activate", "True")], &[])
}

/// Each is a name and a type. That of a message starts with `Shop`.
fn declare(all: &[(&str, &str)]) -> String {
    let kind = |class: &str| if class.starts_with("Shop") { "Message" } else { "Variable" };
    all.iter()
        .map(|(name, class)| {
            shape(&format!("{}Declaration {name}", kind(class)), &[("Type", class)], &[])
        })
        .collect()
}

fn port(name: &str, modifier: &str, port_type: &str, binding: &[(&str, &str)]) -> String {
    let binding = Vec::from_iter(
        (!binding.is_empty()).then(|| shape("DirectBindingAttribute", binding, &[])),
    );
    shape(
        &format!("PortDeclaration {name}"),
        &[("PortModifier", modifier), ("Type", port_type)],
        &binding,
    )
}

fn service(name: &str, declarations: &[String], body: &[String]) -> String {
    shape(
        &format!("ServiceDeclaration {name}"),
        &[],
        &[declarations.concat(), shape("ServiceBody", &[], body)],
    )
}

/// `Main`, with the ports `In`, `Out` and `Ask`, and the messages `order`, `copy` and `answer`.
fn main(declarations: &[String], body: &[String]) -> String {
    let ports = [
        port("In", "Implements", "OneWay", &[]),
        port("Out", "Uses", "OneWay", &[]),
        port("Ask", "Uses", "TwoWay", &[]),
    ];
    let messages =
        declare(&[("order", "Shop.Order"), ("copy", "Shop.Order"), ("answer", "Shop.Answer")]);
    service("Main", &[&ports[..], &[messages], declarations].concat(), body)
}

fn import_with(services: &[String], more: &[(&str, String)]) -> Imported {
    let message = |name: &str, class| shape(&format!("MessageRef {name}"), &[("Ref", class)], &[]);
    let operation = |kind, messages: &[String]| {
        shape("OperationDeclaration Do", &[("OperationType", kind)], messages)
    };
    let two_way = [
        message("Request", "Shop.Order"),
        message("Response", "Shop.Answer"),
        message("Refused", "Shop.Answer"),
    ];
    let types = [
        shape("PortType OneWay", &[], &[operation("OneWay", &two_way[..1])]),
        shape("PortType TwoWay", &[], &[operation("RequestResponse", &two_way)]),
        shape("CorrelationType ById", &[], &[shape("PropertyRef", &[("Ref", "Shop.Id")], &[])]),
    ];
    let files = [
        ("Order.xsd", promoting("Order{Id Total:decimal Note? Line*{Sku}}", &["Order/Id"])),
        ("Answer.xsd", schema("Answer{Text}")),
        ("Properties.xsd", property_schema(&[("Id", "string"), ("Tries", "int")])),
        ("Main.odx", module(&[&types, services].concat())),
    ];
    Imported::of(&[&files, more].concat())
}

fn imported(services: &[String]) -> Imported {
    import_with(services, &[]).all_native()
}

const ORDER: &str = "- { publish: In, type: Order, body: { Id: A, Total: 10.50, Note: ' x ', Line: [{ Sku: a }, { Sku: b }] } }";

#[test]
fn code_reads_and_changes_messages() {
    let count =
        format!("n = System.Convert.ToInt32(xpath(order, \"count({})\"));", xpath("Order/Line"));
    let sku =
        "s = s + xpath(order, System.String.Format(\"string(/*/Line[{0}]/Sku)\", n)); n = n - 1;";
    let change = format!(
        "copy = order; copy.Total = order.Total * 2; copy(Shop.Id) = s; copy(Shop.Tries) = 3; xpath(copy, \"{}\") = copy.Note + \"!\";",
        xpath("Order/Note")
    );
    let branches = [
        shape("DecisionBranch Large", &[("Expression", "order.Total > 100")], &[log("\"large\"")]),
        shape("DecisionBranch Else", &[], &[construct(&change), send("Tell Out copy")]),
    ];
    let body = [
        start(),
        code(&count),
        shape("While Each", &[("Expression", "n > 0")], &[code(sku)]),
        shape("Decision Size", &[], &branches),
    ];
    let shop =
        imported(&[main(&[declare(&[("n", "System.Int32"), ("s", "System.String")])], &body)]);
    shop.passes(&format!(
        "{ORDER}
- expect:
    log: []
    sent:
      Out:
        - properties: {{ Id: ba, Tries: 3 }}
          text: |-
            <?xml version=\"1.0\" encoding=\"UTF-8\"?>
            <ns0:Order xmlns:ns0=\"urn:Order\"><Id>ba</Id><Total>21.00</Total><Note> x !</Note>\
          <Line><Sku>a</Sku></Line><Line><Sku>b</Sku></Line></ns0:Order>"
    ));
    assert_holds(&shop.read("Main.yaml"), "- name: Each\n        while: n > 0");
}

#[test]
fn a_convoy_goes_on_until_its_delay() {
    let uses = [("Start", "True"), ("Next", "False")].map(|(id, initializes)| {
        shape("StatementRef", &[("Ref", id), ("Initializes", initializes)], &[])
    });
    // What a branch waits for may be saved after what follows it.
    let next =
        exchange("Receive", "Next In copy", &[("ParentLink", "ListenBranch_Statement")], &[]);
    let delay = shape("Delay Quiet", &[("Timeout", "new System.TimeSpan(1, 0, 0)")], &[]);
    let branches = [
        shape("ListenBranch More", &[], &[code("n = n + 1;"), next]),
        shape("ListenBranch End", &[], &[delay, code("done = true;")]),
    ];
    let body = [
        start(),
        shape("While Open", &[("Expression", "!done")], &[shape("Listen Wait", &[], &branches)]),
        log("\"more: \" + n"),
    ];
    let declarations = [
        declare(&[("n", "System.Int32"), ("done", "System.Boolean")]),
        shape("CorrelationDeclaration Same", &[("Type", "Shop.ById")], &uses),
    ];
    imported(&[main(&declarations, &body)]).passes(&format!(
        "{ORDER}\n{ORDER}\n{ORDER}\n- advance: 1h\n- expect: {{ log: ['more: 2'] }}"
    ));
}

#[test]
fn a_correlation_that_only_promotes_holds_no_instance_back() {
    let uses = [shape("StatementRef", &[("Ref", "Tell"), ("Initializes", "True")], &[])];
    let body = [
        start(),
        send("Tell Out order"),
        shape("Suspend Hold", &[("ErrorMessage", "\"held\";")], &[]),
    ];
    let shop = imported(&[main(
        &[shape("CorrelationDeclaration Same", &[("Type", "Shop.ById")], &uses)],
        &body,
    )]);
    shop.passes(&format!("{ORDER}\n{ORDER}\n- expect: {{ sent: {{ Out: 2 }} }}"));
}

#[test]
fn handlers_take_typed_faults_and_failed_deliveries() {
    let catch = |class, is_fault, told: &str| {
        shape(
            "Catch Failed",
            &[("ExceptionType", class), ("ExceptionName", "e"), ("IsFaultMessage", is_fault)],
            &[log(told)],
        )
    };
    let scope = [
        send("Put Ask order"),
        receive("Get Ask answer Response"),
        log("answer.Text"),
        catch("Ask.Do.Refused", "True", "\"refused: \" + e.Text"),
        catch("Microsoft.XLANGs.BaseTypes.DeliveryFailureException", "False", "\"undelivered\""),
    ];
    imported(&[main(&[], &[start(), shape("Scope Try", &[], &scope)])]).passes(&format!(
        "- {{ answer: Ask, with: [{{ body: {{ Text: fine }} }}, {{ status: 400 }}] }}\n{ORDER}\n{ORDER}\n- expect: {{ log: [fine, undelivered] }}"
    ));
}

#[test]
fn a_listen_gives_a_response_its_time() {
    let delay = shape("Delay Late", &[("Timeout", "System.TimeSpan.FromSeconds(5)")], &[]);
    let branches = [
        shape("ListenBranch Got", &[], &[receive("Get Ask answer Response"), log("answer.Text")]),
        shape("ListenBranch Not", &[], &[delay, log("\"late\"")]),
    ];
    imported(&[main(&[], &[start(), send("Put Ask order"), shape("Listen Wait", &[], &branches)])]).passes(&format!(
        "- {{ answer: Ask, with: [{{ body: {{ Text: soon }} }}, {{ after: 9s }}] }}\n{ORDER}\n{ORDER}\n- advance: 6s\n- expect: {{ log: [soon, late] }}"
    ));
}

#[test]
fn an_exception_has_a_transaction_compensated() {
    let booked = [
        shape("AtomicTransaction Booking", &[], &[]),
        send("Book Out order"),
        shape("Compensation Undo", &[], &[log("\"undone\"")]),
    ];
    let handler = [
        shape("Compensate Back", &[("Invokee", "Booking")], &[]),
        shape("Terminate Stop", &[("ErrorMessage", "e.Message;")], &[]),
        log("1"),
    ];
    let whole = [
        shape("LongRunningTransaction Trip", &[], &[]),
        start(),
        shape("Scope Book", &[], &booked),
        code("throw new System.Exception(\"no \" + order.Id);"),
        shape(
            "Catch Any",
            &[("ExceptionType", "System.Exception"), ("ExceptionName", "e")],
            &handler,
        ),
    ];
    imported(&[main(&[], &[shape("Scope Whole", &[], &whole)])])
        .passes(&format!("{ORDER}\n- expect: {{ log: [undone], sent: {{ Out: 1 }}, instances: [{{ state: terminated, reason: no A }}] }}"));
}

#[test]
fn a_call_gives_back_its_outputs() {
    let parameter = |kind, class, direction| {
        shape(kind, &[("Type", class), ("ParamDirection", direction)], &[])
    };
    let callee = [
        parameter("MessageDeclaration given", "Shop.Order", "In"),
        parameter("MessageDeclaration made", "Shop.Order", "Out"),
        parameter("VariableDeclaration count", "System.Int32", "Ref"),
        construct("made = given; made.Id = \"B\"; count = count + 1;"),
    ];
    let call = shape(
        "Call Stamp",
        &[("Invokee", "Shop.Stamp")],
        &["order", "copy", "n"].map(|it| shape(&format!("Parameter {it}"), &[], &[])),
    );
    let body = [start(), call, log("order.Id + copy.Id + n")];
    imported(&[main(&[declare(&[("n", "System.Int32")])], &body), service("Stamp", &[], &callee)])
        .passes(&format!("{ORDER}\n- expect: {{ log: [AB1] }}"));
}

#[test]
fn orchestrations_ask_each_other_through_the_message_box() {
    let direct = [("DirectBindingType", "MessageBox")];
    let filter = [shape(
        "DNFPredicate",
        &[("LHS", "Shop.Tries"), ("Operator", "GreaterThan"), ("RHS", "0")],
        &[],
    )];
    let answering = [
        exchange("Receive", "Take Box asked", &[("Activate", "True")], &filter),
        construct(
            "text.LoadXml(\"<a:Answer xmlns:a='urn:Answer'><Text/></a:Answer>\"); said = text; said.Text = \"yes \" + asked.Id;",
        ),
        send("Give Box said Response"),
    ];
    let declarations = declare(&[
        ("asked", "Shop.Order"),
        ("said", "Shop.Answer"),
        ("text", "System.Xml.XmlDocument"),
    ]);
    let body = [
        start(),
        construct("copy = order; copy(Shop.Tries) = 1;"),
        send("Put Box copy"),
        receive("Get Box answer Response"),
        log("answer.Text"),
    ];
    let services = [
        main(&[port("Box", "Uses", "TwoWay", &direct)], &body),
        service("Desk", &[declarations, port("Box", "Implements", "TwoWay", &direct)], &answering),
    ];
    imported(&services)
        .passes(&format!("{ORDER}\n- expect: {{ log: [yes A], messages: [], instances: 2 }}"));
}

#[test]
fn rules_see_what_others_set_only_after_an_update() {
    let field = |name: &str, kind: &str, argument: &str| {
        format!(
            "<function><xmldocumentmember xmldocumentref='o' type='{kind}'><field>*[local-name()='{name}']</field>{argument}</xmldocumentmember></function>"
        )
    };
    let rule = |priority: u8, least: u8, action: String| {
        let test = format!(
            "<compare operator='greater than'><lhs>{}</lhs><rhs><constant><decimal>{least}</decimal></constant></rhs></compare>",
            field("Total", "decimal", "")
        );
        format!(
            "<rule name='over {least}' priority='{priority}'><if>{test}</if><then>{action}</then></rule>"
        )
    };
    let set = |name, kind, value| {
        field(
            name,
            kind,
            &format!("<argument><constant><{kind}>{value}</{kind}></constant></argument>"),
        )
    };
    let call = shape(
        "CallRules Price",
        &[("PolicyName", "Pricing")],
        &[shape("RulesParameterRef", &[("Reference", "order"), ("Alias", "Shop.Order")], &[])],
    );
    for (update, expected) in [("", "A 99"), ("<update/>", "large 99")] {
        let rules = [
            rule(2, 5, set("Total", "decimal", "99") + update),
            rule(1, 50, set("Id", "string", "large")),
        ]
        .concat();
        let binding = format!(
            "<bindings><xmldocument ref='o' doctype='Shop.Order'><selector>{}</selector></xmldocument></bindings>",
            xpath("Order")
        );
        let policy = format!("<brl><ruleset name='Pricing'>{binding}{rules}</ruleset></brl>");
        let shop = import_with(
            &[main(&[], &[start(), call.clone(), log("order.Id + \" \" + order.Total")])],
            &[("Pricing.xml", policy)],
        );
        shop.all_native().passes(&format!("{ORDER}\n- expect: {{ log: [{expected}] }}"));
    }
}

#[test]
fn the_solutions_own_code_is_asked_of_the_worker() {
    let class = "namespace Shop { public class Prices { public static decimal Of(string sku, out int stock) { stock = 1; return 2; } } }";
    let body = [start(), log("Shop.Prices.Of(order.Id, out n) * 2"), log("n")];
    let shop = import_with(
        &[main(&[declare(&[("n", "System.Int32")])], &body)],
        &[("Prices.cs", class.into())],
    );
    assert_eq!(shop.artifact("orchestration", "Main")["result"], "worker");
    assert_holds(&shop.read("worker/Code/Prices.cs"), class);
    shop.passes(&format!(
        "- {{ answer: dotnet, with: {{ body: {{ result: 1.25, arguments: [A, 4] }} }} }}\n{ORDER}
- expect: {{ log: ['2.50', '4'], sent: {{ dotnet: [body: {{ class: Shop.Prices, member: Of, arguments: [A, 0] }}] }} }}"
    ));
}

#[test]
fn what_has_no_translation_suspends_past_any_handler() {
    let scope = [
        code("System.IO.File.Delete(\"Password=hunter2\");"),
        shape("Catch Any", &[("ExceptionType", "General Exception")], &[log("\"caught\"")]),
    ];
    let shop = import_with(
        &[main(
            &[],
            &[start(), log("\"before\""), shape("Scope Try", &[], &scope), send("Tell Out order")],
        )],
        &[],
    );
    assert_eq!(shop.artifact("orchestration", "Main")["result"], "manual");
    assert_holds(&shop.read("Main.yaml"), "#   System.IO.File.Delete(\"Password=***\");");
    shop.passes(&format!("{ORDER}\n- expect: {{ log: [before], sent: {{ Out: 0 }}, instances: [{{ state: suspended, reason: System.IO.File.Delete }}] }}"));
}

#[test]
fn a_step_that_the_checker_refuses_is_left_to_do() {
    let shop = import_with(&[main(&[], &[start(), send("Tell Out copy")])], &[]);
    assert_eq!(shop.artifact("orchestration", "Main")["result"], "manual");
    shop.passes(&format!(
        "{ORDER}\n- expect: {{ instances: [{{ state: suspended, reason: copy }}] }}"
    ));
}

/// What `Main` logs for an order, when it has these variables and runs this code.
#[track_caller]
fn logs(variables: &[(&str, &str)], text: &str, values: &[&str], expected: &str) {
    let body = [vec![start(), code(text)], values.iter().map(|it| log(it)).collect()].concat();
    imported(&[main(&[declare(variables)], &body)])
        .passes(&format!("{ORDER}\n- expect: {{ log: {expected} }}"));
}

#[test]
fn a_document_is_its_own_root_and_may_be_null() {
    let documents = [("line", "System.Xml.XmlDocument"), ("none", "System.Xml.XmlDocument")];
    let text = r#"line = xpath(order, "/*/Line[2]"); none = xpath(order, "/*/Nope");"#;
    let values = [
        r#"xpath(line, "string(/Line/Sku)")"#,
        r#"xpath(line, "string(Line/Sku)")"#,
        r#"xpath(order, "string(*/Id)")"#,
        "none == null",
        r#"xpath(order, "/*/Line") == null"#,
    ];
    logs(&documents, text, &values, "[b, b, A, 'True', 'False']");
    logs(
        &[("n", "System.Int32")],
        r#"n = xpath(order, "string(count(/*/Line))");"#,
        &["n + 1"],
        "['3']",
    );
    logs(&documents, "line = order; line = null;", &["line == null"], "['True']");
}

#[test]
fn null_strings_outputs_and_paths() {
    let variables = [
        ("tested", "System.String"),
        ("plain", "System.String"),
        ("n", "System.Int32"),
        ("ok", "System.Boolean"),
    ];
    let text = r#"tested = null; plain = null; ok = n > 0 && System.Int32.TryParse("7", out n);"#;
    let name = |member| format!(r#"System.IO.Path.{member}(@"C:\in.d\a.b.xml")"#);
    let (stem, extension) = (name("GetFileNameWithoutExtension"), name("GetExtension"));
    let values = ["tested == null", r#""[" + tested + plain + "]""#, "n", &stem, &extension];
    logs(&variables, text, &values, "['True', '[]', '0', a.b, .xml]");
}

fn catch(class: &str, body: &[String]) -> String {
    shape("Catch Handler", &[("ExceptionType", class), ("ExceptionName", "error")], body)
}

#[test]
fn a_handler_takes_the_classes_that_derive_from_its_own() {
    let classes = "namespace Own { class LateException : RefusalException {} class RefusalException : System.Exception {} }";
    let handlers = ["System.FormatException", "Own.RefusalException", "System.SystemException"];
    let scope = |thrown: &str| {
        let handlers = handlers.map(|it| catch(it, &[log(&format!("\"{it}\""))]));
        let throw = shape("Throw Fail", &[("ThrownReference", thrown)], &[]);
        shape("Scope Try", &[], &[throw, handlers.concat()])
    };
    let variables =
        declare(&[("late", "Own.LateException"), ("wrong", "System.ArgumentNullException")]);
    import_with(
        &[main(&[variables], &[start(), scope("late"), scope("wrong")])],
        &[("Own.cs", classes.into())],
    )
    .all_native()
    .passes(&format!(
        "{ORDER}\n- expect: {{ log: [Own.RefusalException, System.SystemException] }}"
    ));
}

#[test]
fn the_worker_tells_an_exception_by_the_class_that_catches_it() {
    let class = "namespace Own { public class Prices { public static string Of(int n) { return null; } public static string Of(decimal n) { return null; } } }";
    let handlers = [
        catch("System.FormatException", &[log("1")]),
        catch("System.ArgumentException", &[log("error.Message")]),
    ];
    let body =
        [start(), shape("Scope Try", &[], &[log("Own.Prices.Of(order.Total)"), handlers.concat()])];
    import_with(&[main(&[], &body)], &[("Prices.cs", class.into())]).passes(&format!(
        "- {{ answer: dotnet, with: {{ body: {{ exception: {{ type: ArgumentException, message: boom }} }} }} }}\n{ORDER}
- expect:
    log: [boom]
    sent: {{ dotnet: [body: {{ types: [Decimal], caught: [System.FormatException, System.ArgumentException] }}] }}"
    ));
}

#[test]
fn a_request_fails_in_the_scope_of_its_receive() {
    let handler = catch("General Exception", &[log("\"caught\"")]);
    let scope = shape("Scope Wait", &[], &[receive("Hear Ask answer Response"), handler]);
    imported(&[main(&[], &[start(), send("Tell Ask order"), scope])]).passes(&format!(
        "- {{ answer: Ask, with: {{ status: 400 }} }}\n{ORDER}\n- expect: {{ log: [caught] }}"
    ));
}

#[test]
fn an_object_that_is_shared_or_cannot_travel_is_left_to_do() {
    let class = "namespace Own { public class Tally { int n; public int Add() { return ++n; } } }";
    let variables =
        [("a", "System.Xml.XmlDocument"), ("b", "System.Xml.XmlDocument"), ("tally", "Own.Tally")];
    let body = [start(), code("b = a; a.LoadXml(\"<a/>\");"), code("tally.Add();")];
    let shop = import_with(&[main(&[declare(&variables)], &body)], &[("Tally.cs", class.into())]);
    let notes = shop.artifact("orchestration", "Main")["notes"].to_string();
    ["two variables share", "[Serializable]"].iter().for_each(|it| assert_holds(&notes, it));
}
