use std::cmp::{Reverse, max_by_key};
use std::collections::BTreeMap;
use std::sync::Arc;

use fermata_engine::{Engine, Rejection};
use fermata_proto::v1;

use super::{Call, given, health, timestamp};
use crate::cluster::Leader;
use crate::refusal::Refusal;

impl Call for v1::ListCausesRequest {
    type Answer = v1::ListCausesResponse;

    async fn run(self, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let (application, own) = (given(self.application), leader.clone());
        let list = move |engine: &mut Engine| {
            let mut failures = health::causes(&own, engine);
            failures.retain(|it| application.as_ref().is_none_or(|name| *name == it.application));
            match engine.causes(application.as_deref()) {
                // An application whose newest version cannot be read is not in the catalog.
                Err(Rejection::NotFound(_)) if !failures.is_empty() => Ok((Vec::new(), failures)),
                causes => Ok((causes?, failures)),
            }
        };
        let (causes, failures) = leader.command(list).await?;
        let causes = causes.into_iter().map(|it| v1::Cause {
            id: it.id.to_string(),
            application: it.application,
            code: it.code,
            place: it.place,
            subject: it.subject,
            kind: it.kind,
            instances: if it.is_of_instances { it.count } else { 0 },
            messages: if it.is_of_instances { 0 } else { it.count },
            oldest: it.oldest,
            reason: it.reason,
            since: timestamp(it.since),
            latest: timestamp(it.latest),
        });
        Ok(v1::ListCausesResponse { causes: causes.chain(failures).collect() })
    }
}

/// Those of suspended work, the largest first, and then the failures that have none.
pub(crate) fn merge_causes(lists: Vec<v1::ListCausesResponse>) -> Vec<v1::Cause> {
    let mut parts: Vec<_> = lists.into_iter().flat_map(|list| list.causes).collect();
    parts.sort_by(|a, b| a.oldest.cmp(&b.oldest));
    let mut wholes = BTreeMap::<String, v1::Cause>::new();
    for part in parts {
        let (instances, messages) = (part.instances, part.messages);
        let blank = v1::Cause { instances: 0, messages: 0, ..part };
        let whole = wholes.entry(blank.id.clone()).or_insert(blank);
        whole.instances += instances;
        whole.messages += messages;
        whole.latest =
            max_by_key(whole.latest, part.latest, |it| it.map(|it| (it.seconds, it.nanos)));
    }
    let mut wholes: Vec<_> = wholes.into_values().collect();
    health::drop_repeated(&mut wholes);
    wholes.sort_by_key(|it| Reverse(it.instances + it.messages));
    wholes
}
