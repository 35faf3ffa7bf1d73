//! A node's flags. Each is also a variable, and a key of the configuration file.

use std::path::PathBuf;

use bytesize::ByteSize;
use clap::builder::RangedU64ValueParser;
use fermata_language::{Limits, parse_duration};
use jiff::SignedDuration;

/// The most that a log entry or a protobuf message can carry, with room for what surrounds it.
const SIZE_MAX: ByteSize = ByteSize::gib(1);

#[derive(clap::Args, Clone, Debug)]
pub struct Config {
    /// Where the node keeps its state
    #[arg(long, env = "FERMATA_DATA", value_name = "DIR", default_value = "fermata-data")]
    pub data: PathBuf,

    /// The root of all file ports
    #[arg(long, env = "FERMATA_FILES", value_name = "DIR", default_value = ".")]
    pub files: PathBuf,

    /// Where gRPC and HTTP are served
    #[arg(long, env = "FERMATA_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7700")]
    pub listen: String,

    /// The node's name
    #[arg(long, env = "FERMATA_NAME", default_value = "node")]
    pub name: String,

    /// The format of the log, on standard error
    #[arg(long, env = "FERMATA_LOG", value_name = "FORMAT", default_value = "text")]
    pub log: LogFormat,

    #[command(flatten)]
    limits: LimitFlags,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Limits")]
struct LimitFlags {
    /// The size of a message
    #[arg(long, env = "FERMATA_MAX_MESSAGE", value_name = "SIZE", default_value = "32MiB")]
    #[arg(value_parser = size)]
    max_message: usize,

    /// The size of an application's files
    #[arg(long, env = "FERMATA_MAX_APPLICATION", value_name = "SIZE", default_value = "16MiB")]
    #[arg(value_parser = size)]
    max_application: usize,

    /// The nesting of a document, an expression or a value
    #[arg(long, env = "FERMATA_MAX_NESTING", value_name = "N", default_value = "128")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(8..=Limits::NESTING_MAX as u64))]
    max_nesting: usize,

    /// The work of one expression, in units of about one operator, item or 64 bytes of text
    #[arg(long, env = "FERMATA_MAX_COST", value_name = "N", default_value = "10000000")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    max_cost: u64,

    /// The size of an instance's variables, and of a computed value
    #[arg(long, env = "FERMATA_MAX_STATE", value_name = "SIZE", default_value = "64MiB")]
    #[arg(value_parser = size)]
    max_state: usize,

    /// What one turn of an instance writes before it commits and goes on
    #[arg(long, env = "FERMATA_MAX_TURN", value_name = "SIZE", default_value = "64MiB")]
    #[arg(value_parser = size)]
    max_turn: usize,

    /// Steps without waiting after which an instance is suspended
    #[arg(long, env = "FERMATA_MAX_STEPS", value_name = "N", default_value = "10000000")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    max_steps: u64,

    /// Messages that cause one another with no wait on a timer or port
    #[arg(long, env = "FERMATA_MAX_CHAIN", value_name = "N", default_value = "1000")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    max_chain: u32,

    /// How many of an instance's first events are kept, and how many of its latest
    #[arg(long, env = "FERMATA_KEEP_EVENTS", value_name = "N", default_value = "1000")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    keep_events: u64,

    /// How long a finished instance is kept
    #[arg(long, env = "FERMATA_KEEP_FINISHED", value_name = "DURATION", default_value = "7d")]
    #[arg(value_parser = duration)]
    keep_finished: SignedDuration,

    /// How long an idempotency key is kept
    #[arg(long, env = "FERMATA_KEEP_KEYS", value_name = "DURATION", default_value = "24h")]
    #[arg(value_parser = duration)]
    keep_keys: SignedDuration,
}

impl Config {
    pub fn language_limits(&self) -> Limits {
        let flags = &self.limits;
        Limits {
            message_bytes: flags.max_message,
            application_bytes: flags.max_application,
            nesting: flags.max_nesting,
            expression_cost: flags.max_cost,
            value_bytes: flags.max_state,
        }
    }

    pub(crate) fn engine_limits(&self) -> fermata_engine::Limits {
        let flags = &self.limits;
        fermata_engine::Limits {
            language: self.language_limits(),
            state_bytes: flags.max_state,
            turn_bytes: flags.max_turn,
            steps_without_waiting: flags.max_steps,
            chain: flags.max_chain,
            history_events: flags.keep_events,
            keep_finished: flags.keep_finished,
            keep_idempotency_keys: flags.keep_keys,
            ..fermata_engine::Limits::default()
        }
    }
}

fn size(text: &str) -> Result<usize, String> {
    let size = text.parse::<ByteSize>().ok().filter(|it| (ByteSize(1)..=SIZE_MAX).contains(it));
    let size = size.ok_or_else(|| format!("write a size of up to {SIZE_MAX}, such as 32MiB"))?;
    Ok(size.as_u64() as usize)
}

fn duration(text: &str) -> Result<SignedDuration, String> {
    let duration = parse_duration(text)?;
    if duration.is_negative() { Err("it cannot be negative".into()) } else { Ok(duration) }
}
