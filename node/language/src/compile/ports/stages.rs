//! A port's `decode` and `encode`.

use super::options::{Options, PerMessage};
use crate::compile::Compiler;
use crate::compile::fields::Fields;
use crate::compile::grammar::{Grammar, Key, Shape, optional};
use crate::compile::yaml::Node;
use crate::{Name, Pgp, Resources, Stage};

const PLAIN: &[&str] = &["gzip", "zip", "base64"];
const STAGES_MAX: usize = 8;
const ENTRY_NAME: PerMessage = PerMessage { noun: "an entry's name", may_read_secrets: false };
const PASSPHRASE: Key =
    optional("passphrase", Shape::Text, "the passphrase of our private key, as a secret");

pub(super) const DECODE: Key = optional(
    "decode",
    Shape::OneOrMore(&DECODING_STAGE),
    "what is undone, in order: gzip, zip, base64 or pgp",
);
pub(super) const ENCODE: Key = optional(
    "encode",
    Shape::OneOrMore(&ENCODING_STAGE),
    "what is applied, in order: gzip, zip, base64 or pgp",
);

static DECODING_STAGE: Shape = Shape::ChoiceOr(PLAIN, &DECODING);
static ENCODING_STAGE: Shape = Shape::ChoiceOr(PLAIN, &ENCODING);

static DECODING: Grammar = Grammar {
    noun: "a stage",
    keys: &[&[optional("pgp", Shape::Mapping(&OPENING), "decrypts and verifies")]],
};

static ENCODING: Grammar = Grammar {
    noun: "a stage",
    keys: &[&[
        optional("pgp", Shape::Mapping(&SEALING), "signs and encrypts"),
        optional("zip", Shape::Mapping(&ZIP), "makes an archive"),
    ]],
};

static OPENING: Grammar = Grammar {
    noun: "`pgp`",
    keys: &[&[
        optional(
            "key",
            Shape::Text,
            "our private key, as a secret; what is not encrypted is then refused",
        ),
        PASSPHRASE,
        optional("verify", Shape::Text, "the public key of the partner who must have signed it"),
    ]],
};

static SEALING: Grammar = Grammar {
    noun: "`pgp`",
    keys: &[&[
        optional("key", Shape::Text, "the partner's public key"),
        optional("sign", Shape::Text, "our private key, as a secret"),
        PASSPHRASE,
        optional("armor", Shape::Flag, "writes text, and not binary"),
    ]],
};

static ZIP: Grammar = Grammar {
    noun: "`zip`",
    keys: &[&[optional("name", Shape::Text, "of its entry, which may read `message`")]],
};

impl Compiler<'_> {
    /// The stages under `key`. Their secrets are added to the port's `resources`.
    pub(super) fn stages(
        &mut self,
        key: &str,
        (port, transport): (&Name, &'static str),
        fields: &Fields,
        resources: &mut Resources,
    ) -> Vec<Stage> {
        let Some(span) = fields.key(key) else { return Vec::new() };
        let has_no_body = (key, transport) == ("encode", "sql") || transport == "schedule";
        if let Some(other) =
            ["soap", "form", "edit"].into_iter().find(|it| fields.key(it).is_some())
        {
            self.report.error(
                span,
                format!("`{key}` does not go with `{other}`, which needs the document itself"),
            );
        } else if has_no_body {
            self.report.error(span, format!("a port of {transport} has no bytes to {key}"));
        } else if fields.items(key).len() > STAGES_MAX {
            self.report.error(span, format!("a port has at most {STAGES_MAX} stages"));
        }
        let stages = Vec::from_iter(
            fields
                .items(key)
                .iter()
                .filter_map(|it| self.stage(it, key == "decode", (port, transport), resources)),
        );
        let appends = fields
            .get("exists")
            .and_then(Node::text)
            .is_some_and(|it| it.eq_ignore_ascii_case("append"));
        if appends && stages.iter().any(|it| !matches!(it, Stage::Gzip)) {
            self.report
                .error(span, "of the stages, only gzip makes something that can be appended to")
                .help("remove `exists: append`");
        }
        stages
    }

    fn stage(
        &mut self,
        node: &Node,
        is_decoding: bool,
        (port, transport): (&Name, &'static str),
        resources: &mut Resources,
    ) -> Option<Stage> {
        if let Some(word) = node.text() {
            return match &*word.to_ascii_lowercase() {
                "gzip" => Some(Stage::Gzip),
                "zip" => Some(Stage::Zip { name: None }),
                "base64" => Some(Stage::Base64),
                other => {
                    let help = if other == "pgp" {
                        Some("give it a key, as in `{ pgp: { key: \"${secret('PGP')}\" } }`".into())
                    } else {
                        self.report.suggest(word, PLAIN.iter().copied().chain(["pgp"]))
                    };
                    self.report
                        .error(&node.span, format!("a stage cannot be just \"{word}\""))
                        .maybe_help(help);
                    None
                }
            };
        }
        let fields = self.fields(node, if is_decoding { &DECODING } else { &ENCODING });
        let mut options = Options::new(self, port, transport, &fields);
        options.expect_one_of(if is_decoding { &["pgp"] } else { &["pgp", "zip"] });
        let zip =
            options.within("zip", |it| Some(Stage::Zip { name: it.template("name", ENTRY_NAME) }));
        let pgp = options.within("pgp", |it| {
            let (signer, private) = if is_decoding { ("verify", "key") } else { ("sign", "sign") };
            if it.lacks("key") && it.lacks(signer) {
                it.error("key", format!("`pgp` needs `key` or `{signer}`"));
            }
            let inline = Vec::from_iter(
                [private, "passphrase"]
                    .into_iter()
                    .filter(|key| it.has(key) && !it.reads_secret(key)),
            );
            for key in inline {
                it.error(key, "this would be stored with the application")
                    .help("give it as a secret, as in \"${secret('PGP')}\"");
            }
            let [key, signer, passphrase] =
                ["key", signer, "passphrase"].map(|key| it.secret_text(key));
            Some(Stage::Pgp(Pgp { key, signer, passphrase, is_armored: it.flag("armor") }.into()))
        });
        resources.secrets.extend(options.into_resources().secrets);
        zip.or(pgp)
    }
}
