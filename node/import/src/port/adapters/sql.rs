//! WCF-SQL: typed procedures and typed polling. Its schemas give the parameters and the columns.

use std::rc::Rc;

use super::http::operations;
use super::{Endpoint, Request, interval, placeholder};
use crate::artifact::Difference;
use crate::bindings::Transport;
use crate::code::{Cel, Type};
use crate::draft::{Draft, XmlType, child};
use crate::gap::{Cause, Gap, Outcome, gap};
use crate::names::identifier;
use crate::port::Conversion;
use crate::schema::{NodeId, Tree};
use crate::yaml::{Mapping, Yaml};

pub(in crate::port) fn is_sql(transport: &Transport) -> bool {
    transport.adapter.eq_ignore_ascii_case("WCF-SQL")
        || transport.get("BindingType") == "sqlBinding"
}

/// WCF-SQL has it as an option, and WCF-Custom in its binding.
fn option(transport: &Transport, name: &str) -> String {
    let of_binding =
        transport.xml("BindingConfiguration").and_then(|it| it.attribute(name).map(String::from));
    of_binding.unwrap_or(transport.get(name).into())
}

pub(super) fn endpoint(request: &Request, draft: &mut Draft) -> Outcome<Endpoint> {
    let (transport, mut endpoint) = (request.transport, Endpoint::of(request, "sql"));
    // Such as `mssql://server/instance/database?InboundId=Orders`.
    let (address, query) = transport.address.split_once('?').unwrap_or((&transport.address, ""));
    let [server, instance, database] =
        Vec::from_iter(address.trim_start_matches("mssql://").splitn(3, '/'))[..]
    else {
        return gap(Cause::Adapter, format!("its address {address} names no database"));
    };
    let server = if [".", "(local)"].contains(&server) { "localhost" } else { server };
    endpoint.address(
        "url",
        &format!("{}placeholder", placeholder("sqlserver")),
        &format!("sqlserver://{server}/{database}"),
    );
    endpoint.login(
        request,
        Some(transport.get("UserName")).filter(|it| !it.is_empty()).unwrap_or("fermata"),
    );
    if transport.get("UserName").is_empty() || !instance.is_empty() {
        endpoint.remarks.push(
            "It needs a login of SQL Server's own, and the port of a named instance in its URL."
                .into(),
        );
    }
    match request.port.is_sending {
        true => procedure(request, draft, &mut endpoint)?,
        false => polling(transport, query.trim_start_matches("InboundId="), draft, &mut endpoint)?,
    }
    Ok(endpoint)
}

fn type_with(draft: &Draft, root: &str, namespace_end: &str) -> Outcome<Rc<XmlType>> {
    let mut types = draft
        .xml_types()
        .filter(|it| it.root == root && it.schema.namespace().ends_with(namespace_end));
    types.next().cloned().ok_or_else(|| {
        Gap::new(Cause::Missing, format!("the adapter's schema for {root} is not found"))
    })
}

/// The name and the type of each child.
fn fields(tree: &mut Tree, node: NodeId) -> Vec<(NodeId, String, String)> {
    tree.children(node)
        .into_iter()
        .map(|it| (it, tree[it].name.clone(), tree[it].simple_type.clone()))
        .collect()
}

/// The names of the database's schema and of the procedure.
fn named_in(action: &str) -> Outcome<(&str, &str)> {
    let name = action.strip_prefix("TypedProcedure/").and_then(|it| it.split_once('/'));
    name.ok_or_else(|| {
        Gap::new(Cause::Adapter, format!("the action {action} needs a statement of your own"))
    })
}

fn procedure(request: &Request, draft: &mut Draft, endpoint: &mut Endpoint) -> Outcome<()> {
    let action = match &operations(request, "StaticAction")[..] {
        [] => request.transport.get("StaticAction").to_owned(),
        [only] => only.get("Action").to_owned(),
        _ => return gap(Cause::Adapter, "it has several actions, each of which needs a port"),
    };
    let (schema, name) = named_in(&action)?;
    let read = |root: &str| {
        let xml = type_with(draft, root, &format!("TypedProcedures/{schema}"))?;
        let plain = |tree: &mut Tree| {
            Some(
                fields(tree, Tree::ROOT)
                    .into_iter()
                    .map(|it| (tree[it.0].is_record, it.1, it.2))
                    .collect::<Vec<_>>(),
            )
        };
        Ok(xml.with_tree(draft.solution, plain).unwrap_or_default())
    };
    let (inputs, mut results): (Vec<_>, Vec<_>) = (read(name)?, read(&format!("{name}Response"))?);
    results.retain(|it| !it.0 && request.port.is_two_way());
    let (mut arguments, mut parameters, mut outputs) =
        (Vec::new(), Mapping::default(), Mapping::default());
    for (is_table, name, simple_type) in &inputs {
        if *is_table || results.iter().any(|it| it.1 == *name) {
            return gap(Cause::Adapter, format!("the parameter {name} is a table or an output"));
        }
        let field = Cel::atom(child("message.body", name), Type::Node);
        let value = match &**simple_type {
            "base64Binary" => Cel::call("base64.decode", &[&field], Type::String),
            _ => field.read_as(
                &Some(Type::of_xsd(simple_type))
                    .filter(|it| *it != Type::Double)
                    .unwrap_or(Type::Decimal),
            ),
        };
        let is_given =
            Cel::call("has", &[&field], Type::Bool).and(&field.compare("!=", &Cel::null()));
        arguments.push(format!(" @{name} = :{}", identifier(name)));
        parameters.set(&identifier(name), is_given.choose(&value, &Cel::null()).yaml());
    }
    let returns = results.iter().any(|it| it.1 == "ReturnValue");
    if returns {
        outputs.set("ReturnValue", "int");
    }
    let [schema, name] = [schema, name].map(|it| it.replace(']', "]]"));
    let statement = format!(
        "EXEC {}[{schema}].[{name}]{}",
        if returns { ":ReturnValue = " } else { "" },
        arguments.join(",")
    );
    endpoint.options.set("statement", Yaml::literal(&statement));
    endpoint.options = std::mem::take(&mut endpoint.options)
        .with_any("parameters", parameters)
        .with_any("outputs", outputs);
    endpoint.remarks.push(
        "A parameter that a message leaves out is NULL, and not the procedure's default.".into(),
    );
    Ok(())
}

/// A row as the adapter's schema has it, from the element `row`.
fn columns(tree: &mut Tree, record: NodeId, row: &str) -> String {
    let each = fields(tree, record)
        .into_iter()
        .map(|(_, name, _)| format!("?{0}: {row}[?{0}]", Cel::string(&name)));
    format!("{{{}}}", Vec::from_iter(each).join(", "))
}

fn any_rows(draft: &mut Draft, root: &str) -> String {
    draft.plain_type(
        &format!("Sql{root}"),
        Mapping::of("format", "xml").with("root", root).with("namespace", "urn:fermata:sql"),
    )
}

/// From a port's answer to the response that the adapter would have made.
pub(in crate::port) fn response(expected: &Rc<XmlType>, draft: &mut Draft) -> Outcome<Conversion> {
    let body = expected.with_tree(draft.solution, |tree| {
        let mut body = Mapping::default();
        for (node, name, _) in fields(tree, Tree::ROOT) {
            match fields(tree, node).first() {
                Some(_) if body.0.iter().any(|it| matches!(it.1, Yaml::Map(_))) => return None,
                Some((row, row_name, _)) => body.set(
                    &name,
                    Mapping::of(
                        row_name,
                        format!("${{source.body.row.map(row, {})}}", columns(tree, *row, "row")),
                    ),
                ),
                None => body.set(&name, format!("${{{}}}", child("source.body.output", &name))),
            }
        }
        Some(body)
    });
    let several =
        || Yaml::from("${fail('not imported: the procedure has several sets of results')}");
    let from = any_rows(draft, "Answer");
    let map = Mapping::of("from", &from)
        .with("type", &expected.name)
        .with("body", body.map_or_else(several, Yaml::from));
    Ok(Conversion {
        map: draft.helper_map(&format!("{from}_to_{}", expected.name), map)?,
        from,
        to: expected.name.clone(),
    })
}

fn polling(
    transport: &Transport,
    id: &str,
    draft: &mut Draft,
    endpoint: &mut Endpoint,
) -> Outcome<()> {
    let kind = option(transport, "inboundOperationType");
    if kind != "TypedPolling" {
        return gap(Cause::Adapter, format!("its operation {kind} needs a query of your own"));
    }
    let xml = type_with(draft, "TypedPolling", &format!("TypedPolling/{id}"))?;
    let body = xml.with_tree(draft.solution, |tree| {
        let [(set, set_name, _)] = &fields(tree, Tree::ROOT)[..] else { return None };
        let (row, row_name, _) = fields(tree, *set).pop()?;
        Some(Mapping::of(
            set_name,
            Mapping::of(&row_name, format!("${{{}}}", columns(tree, row, "source.body"))),
        ))
    });
    let Some(body) = body else {
        return gap(Cause::Adapter, "its poll has several sets of results");
    };
    let row = any_rows(draft, "Row");
    let map = Mapping::of("from", &row).with("type", &xml.name).with("body", body);
    endpoint.rows = Some(draft.helper_map(&format!("{row}_to_{}", xml.name), map)?);
    endpoint.options = std::mem::take(&mut endpoint.options)
        .with("query", Yaml::literal(&option(transport, "pollingStatement")))
        .with_any("every", interval(&option(transport, "pollingIntervalInSeconds"), "s"))
        .with("type", row);
    endpoint.differences.push(Difference::RowByRow);
    endpoint.remarks.push(
        "Its query runs at each poll, with no test beforehand of whether there is data.".into(),
    );
    Ok(())
}
