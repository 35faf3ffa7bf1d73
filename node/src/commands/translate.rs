//! `fermata parse` and `fermata write`.

use std::path::PathBuf;

use anyhow::{Context, Error, Result};
use bytesize::ByteSize;
use fermata_language::{Application, Document, Limits, indented};

use crate::application::ApplicationPath;
use crate::input::Input;
use crate::output::{Output, report};

/// The whole file is held in memory, with its XML.
const FILE_BYTES_MAX: usize = 256 << 20;

#[derive(clap::Args)]
pub(crate) struct Translate {
    #[command(flatten)]
    application: ApplicationPath,

    /// One of its message types, whose format is flat, x12 or edifact
    #[arg(value_name = "TYPE")]
    type_name: String,

    /// - is standard input
    file: PathBuf,
}

impl Translate {
    pub(super) fn parse(self, output: &mut Output) -> Result<()> {
        let document = self.translate(FILE_BYTES_MAX, |application, name, bytes, limits| {
            application.read_document(name, bytes.into(), limits)
        })?;
        let Some(xml) = document.xml_form() else { return output.bytes(document.bytes()) };
        let mut printed = Vec::with_capacity(xml.len() + xml.len() / 2);
        indented(&xml, |piece| printed.extend_from_slice(piece));
        output.bytes(&printed)
    }

    pub(super) fn write(self, output: &mut Output) -> Result<()> {
        let document = self.translate(8 * FILE_BYTES_MAX, |application, name, bytes, limits| {
            application.write_document(name, bytes.into(), limits)
        })?;
        output.bytes(document.bytes())
    }

    fn translate(
        self,
        input_bytes_max: usize,
        translate: impl FnOnce(&Application, &str, Vec<u8>, &Limits) -> Result<Document, String>,
    ) -> Result<Document> {
        let (usual, input) = (Limits::default(), Input::at(&self.file));
        let (application, _) = self.application.compile(&usual)?;
        let bytes = input
            .read(input_bytes_max)
            .with_context(|| format!("cannot read {}", input.label()))?;
        let document = translate(
            &application,
            &self.type_name,
            bytes,
            &Limits { message_bytes: FILE_BYTES_MAX, ..usual.clone() },
        );
        let document = document.map_err(Error::msg).with_context(|| input.label().to_string())?;
        if document.bytes().len() > usual.message_bytes {
            report::remark(&format!(
                "this is over a node's default limit of {} on a message",
                ByteSize(usual.message_bytes as u64)
            ));
        }
        Ok(document)
    }
}
