//! Lists the causes for which work is suspended.

use jiff::Timestamp;

use super::expect_known;
use crate::instance::Record;
use crate::message_box::copies;
use crate::model::records::{Cause, CopyRef, message_copy::Place};
use crate::model::rejection::contain;
use crate::model::{Id, time};
use crate::state::{Row, Rows, State, Table};
use crate::{CauseId, Engine, InstanceId, Rejection};

/// The most that are listed. Only faults with computed types can make more causes than this.
const CAUSES_MAX: usize = 1_000;

#[derive(Clone, Debug)]
pub struct CauseView {
    pub id: CauseId,
    pub application: String,
    pub is_of_instances: bool,
    pub code: String,
    pub place: String,
    pub subject: String,
    /// How a delivery has failed, if one has.
    pub kind: String,
    pub(crate) is_of_alert: bool,
    pub count: u64,
    /// No member was suspended after this time.
    pub latest: Timestamp,
    /// The id of the oldest instance or message. `reason` and `since` are that member's.
    pub oldest: String,
    pub reason: String,
    pub since: Timestamp,
}

impl Engine {
    pub fn causes(&self, application: Option<&str>) -> Result<Vec<CauseView>, Rejection> {
        let (state, table) = (&self.state, Row::new(Table::Cause));
        expect_known(state, application)?;
        contain(|| {
            let rows = state.rows.scan(&table, &table, CAUSES_MAX).into_iter();
            let causes = rows.map(|(_, cause)| Rows::decode::<Cause>(cause));
            let causes = causes.filter(|it| application.is_none_or(|name| name == it.application));
            Ok(causes.filter_map(|cause| view(state, cause)).collect())
        })
    }

    /// Refuses an action on an instance that is no longer suspended for `cause`.
    pub fn expect_cause(&self, id: InstanceId, cause: Option<CauseId>) -> Result<(), Rejection> {
        let Some(cause) = cause else { return Ok(()) };
        let own = contain(|| Ok(Record::get(&self.state, id)?.cause()))?;
        let refusal = || Rejection::Conflict(format!("{id} is not suspended for that cause"));
        own.filter(|own| own.id() == cause).map(drop).ok_or_else(refusal)
    }
}

fn view(state: &State, cause: Cause) -> Option<CauseView> {
    let (id, members) = (cause.id(), cause.id().members());
    let (key, _) = state.rows.scan(&members, &members, 1).pop()?;
    let (oldest, reason, since) = if cause.is_of_instances {
        let record = Record::get(state, InstanceId(Id::from_tail(&key))).ok()?;
        (record.instance().to_string(), record.reason.clone(), record.updated_at)
    } else {
        let copy = copies::get(state, &CopyRef::from_tail(&key))?;
        let Some(Place::Suspended(suspended)) = copy.place else { return None };
        (copy.message.id.message().to_string(), suspended.reason, copy.since)
    };
    Some(CauseView {
        id,
        is_of_alert: cause.is_of_alert(),
        kind: cause.kind.unwrap_or_default(),
        application: cause.application,
        is_of_instances: cause.is_of_instances,
        code: cause.code,
        place: cause.place,
        subject: cause.subject,
        count: cause.count,
        latest: time::timestamp(cause.latest),
        oldest,
        reason,
        since: time::timestamp(since),
    })
}
