//! What can be asked of a partition. A call runs on the node that leads it, and converts between
//! protobuf and the engine's types.

mod applications;
mod cluster;
mod files;
mod instances;
mod messages;
mod pages;
mod publish;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fermata_proto::v1;
use prost::Message;

pub(crate) use self::applications::add_up;
pub(crate) use self::files::Leases;
pub(crate) use self::pages::merge_pages;
use crate::partition::Leader;
use crate::peer::{self, call_request};
use crate::refusal::Refusal;

pub(crate) trait Call: Into<call_request::Call> + Clone + Send + Sync + 'static {
    type Answer: Message + Default + 'static;

    /// Whether it may run again when the leader has changed in the middle of it.
    fn is_repeatable(&self) -> bool {
        true
    }

    /// The call as it is when this much time has gone on earlier attempts.
    fn after(self, _: Duration) -> Self {
        self
    }

    fn run(
        self,
        leader: &Arc<Leader>,
    ) -> impl Future<Output = Result<Self::Answer, Refusal>> + Send;
}

macro_rules! calls {
    ($($variant:ident($call:ty),)*) => {
        $(impl From<$call> for call_request::Call {
            fn from(call: $call) -> Self {
                Self::$variant(call)
            }
        })*

        /// Runs another node's call, and encodes the answer.
        pub(crate) async fn dispatch(call: call_request::Call, leader: &Arc<Leader>) -> Result<Bytes, Refusal> {
            Ok(match call {
                $(call_request::Call::$variant(call) => call.run(leader).await?.encode_to_vec().into(),)*
            })
        }
    };
}

calls! {
    Publish(peer::Publish),
    Ship(peer::Ship),
    Rest(peer::Rest),
    ChangeRoster(peer::ChangeRoster),
    CheckChange(peer::CheckChange),
    Deploy(v1::DeployRequest),
    Undeploy(v1::UndeployRequest),
    SwitchPort(peer::SwitchPort),
    ListApplications(v1::ListApplicationsRequest),
    ListInstances(v1::ListInstancesRequest),
    GetInstance(v1::GetInstanceRequest),
    ResumeInstance(v1::ResumeInstanceRequest),
    SuspendInstance(v1::SuspendInstanceRequest),
    TerminateInstance(v1::TerminateInstanceRequest),
    DescribeClaim(peer::DescribeClaim),
    ListMessages(v1::ListMessagesRequest),
    GetMessage(v1::GetMessageRequest),
    ResumeMessage(v1::ResumeMessageRequest),
    SuspendMessage(v1::SuspendMessageRequest),
    TerminateMessage(v1::TerminateMessageRequest),
    AwaitFilePorts(peer::AwaitFilePorts),
    LeaseFolder(peer::LeaseFolder),
    TakeFiles(peer::TakeFiles),
}

pub(crate) fn timestamp(time: jiff::Timestamp) -> Option<prost_types::Timestamp> {
    Some(prost_types::Timestamp { seconds: time.as_second(), nanos: time.subsec_nanosecond() })
}

/// Protobuf's empty string is an absent one.
pub(crate) fn given(text: String) -> Option<String> {
    (!text.is_empty()).then_some(text)
}

pub(crate) fn parse_id<T: std::str::FromStr<Err = String>>(text: &str) -> Result<T, Refusal> {
    text.parse().map_err(Refusal::bad_request)
}
