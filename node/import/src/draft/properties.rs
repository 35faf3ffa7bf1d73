//! Context properties.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::Path;

use super::Draft;
use crate::code::{Cel, Type};
use crate::gap::{Cause, Outcome, gap};
use crate::names::{Names, identifier, last_part};
use crate::schema::Schema;
use crate::solution::nearest;

/// BizTalk's own, by their .NET names. Those that Fermata does not set are set by the steps that
/// need them.
const OWN: [(&str, &str); 27] = [
    ("BTS.MessageType", "MessageType"),
    ("BTS.Operation", "Operation"),
    ("BTS.ReceivePortName", "Port"),
    ("EDI.GS02", "EdiGroupSender"),
    ("EDI.GS03", "EdiGroupReceiver"),
    ("EDI.GS08", "EdiVersion"),
    ("EDI.ISA05", "EdiSenderQualifier"),
    ("EDI.ISA07", "EdiReceiverQualifier"),
    ("EDI.ST01", "EdiSet"),
    ("ErrorReport.Description", "ErrorDescription"),
    ("ErrorReport.ErrorType", "ErrorType"),
    ("ErrorReport.FailureCode", "ErrorCode"),
    ("ErrorReport.InboundTransportLocation", "FailedPort"),
    ("ErrorReport.OutboundTransportLocation", "FailedPort"),
    ("ErrorReport.ReceivePortName", "FailedPort"),
    ("ErrorReport.SendPortName", "FailedPort"),
    ("FILE.ReceivedFileName", "FileName"),
    ("FTP.ReceivedFileName", "FileName"),
    ("SFTP.ReceivedFileName", "FileName"),
    ("SBMessaging.ContentType", "ContentTypeToSend"),
    ("SBMessaging.CorrelationId", "AmqpCorrelationId"),
    ("SBMessaging.Label", "AmqpSubject"),
    ("SMTP.CC", "MailCc"),
    ("SMTP.EmailBodyText", "MailText"),
    ("SMTP.From", "MailFrom"),
    ("SMTP.Subject", "MailSubject"),
    ("WCF.Action", "Action"),
];

/// Those that stand for direct and dynamic ports.
const FOR_PORTS: [&str; 4] = ["Address", "PartnerPort", "ReplyTo", "ReplyFor"];

#[derive(Clone)]
pub(crate) struct Property {
    pub(crate) name: String,
    pub(crate) kind: Type,
}

impl Property {
    /// Of the message that `message` is an expression for.
    pub(crate) fn of(&self, message: &str) -> Cel {
        Cel::atom(format!("{message}.properties.{}", self.name), self.kind.clone())
    }
}

pub(super) struct Properties {
    /// By the namespace and the name that a property schema gives them.
    declared: HashMap<(String, String), String>,
    names: Names,
    /// The solution's property schemas, once one has been looked for.
    schemas: OnceCell<Vec<Schema>>,
}

impl Default for Properties {
    fn default() -> Self {
        let mut names = Names::default();
        let own = OWN.iter().map(|it| it.1).chain(FOR_PORTS).chain(["Map"]);
        own.chain(fermata_language::built_in_properties()).for_each(|it| drop(names.take(&[it])));
        Self { declared: HashMap::new(), names, schemas: OnceCell::new() }
    }
}

impl Draft<'_> {
    pub(crate) fn own_property(&mut self, namespace: &str, name: &str) -> String {
        let Properties { declared, names, .. } = &mut self.properties;
        let wish = identifier(name);
        let new = || names.take(&[&wish, &format!("Own{wish}")]);
        declared.entry((namespace.into(), name.into())).or_insert_with(new).clone()
    }

    /// By its .NET name.
    pub(crate) fn property(&mut self, name: &str, from: &Path) -> Outcome<Property> {
        if let Some((_, own)) = OWN.iter().find(|it| it.0 == name) {
            self.types.promote_message_type |= *own == "MessageType";
            return Ok(Property { name: (*own).into(), kind: Type::String });
        }
        let (class, namespace) = (last_part(name), name.rsplit_once('.').map_or("", |it| it.0));
        let is_in_namespace =
            |schema: &&Schema| match self.solution.type_name(&schema.path).rsplit_once('.') {
                Some((own, _)) => own.ends_with(namespace),
                // No project lists it. The namespaces of BizTalk's own properties are single words.
                None => {
                    namespace.is_empty()
                        || namespace.contains(char::is_lowercase) && namespace != "ErrorReport"
                }
            };
        let schemas = self.properties.schemas.get_or_init(|| {
            let all = self.solution.files_of("xsd").flat_map(|it| Schema::read(self.solution, it));
            all.filter(Schema::is_of_properties).collect()
        });
        let declaring = schemas
            .iter()
            .filter(is_in_namespace)
            .filter(|it| it.element_of_class(class).is_some());
        let found = nearest(declaring, from, |it| &it.path).cloned();
        let Some((schema, element)) =
            found.as_ref().and_then(|it| Some((it, it.element_of_class(class)?)))
        else {
            return gap(Cause::Property, format!("the property {name} has no equivalent"));
        };
        let kind = Type::of_xsd(element.resolve(element.get("type")).1);
        Ok(Property { name: self.own_property(schema.namespace(), element.get("name")), kind })
    }
}
