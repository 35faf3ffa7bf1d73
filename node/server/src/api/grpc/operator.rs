use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fermata_proto::v1::operator_service_server::OperatorService;
use fermata_proto::v1::{self, Action, JobState, Outcome};
use futures::{StreamExt, TryStreamExt, stream};
use tonic::Request;

use super::{Answer, answer, open};
use crate::api::Api;
use crate::calls::{merge_causes, merge_pages};
use crate::peer::UpdateJobs;
use crate::refusal::{Kind, Refusal};
use crate::security::Caller;

const PAGE_SIZE: u32 = 500;
/// A job goes on while the outcomes of this many pages are waited for.
const PAGES_WATCHED_MAX: usize = 8;

type Time = Option<prost_types::Timestamp>;

impl Api {
    async fn update_jobs(&self, update: UpdateJobs) -> Result<Vec<v1::Job>, Refusal> {
        Ok(self.call(|_| 0, update).await?.jobs)
    }

    /// Returns whether the job has been cancelled.
    async fn report(&self, job: &v1::Job) -> Result<bool, Refusal> {
        let jobs = self
            .update_jobs(UpdateJobs { progress: Some(job.clone()), ..Default::default() })
            .await?;
        Ok(jobs.iter().any(|it| it.id == job.id && it.state() == JobState::Cancelled))
    }

    /// A page of a cause's members that were suspended by `until`, and the next page's token.
    async fn members(
        &self,
        job: &v1::Job,
        until: Time,
        page_token: String,
    ) -> Result<(Vec<String>, String), Refusal> {
        let (cause, page_size) = (job.cause.clone(), PAGE_SIZE);
        let (members, next): (Vec<(String, Time)>, _) = if job.of_instances {
            let list =
                v1::ListInstancesRequest { cause, page_size, page_token, ..Default::default() };
            let (all, next) = merge_pages::<v1::Instance>(self.call_all(list).await?, page_size)?;
            (all.into_iter().map(|it| (it.id, it.updated_at)).collect(), next)
        } else {
            let list =
                v1::ListMessagesRequest { cause, page_size, page_token, ..Default::default() };
            let (all, next) = merge_pages::<v1::Message>(self.call_all(list).await?, page_size)?;
            (all.into_iter().map(|it| (it.id, it.since)).collect(), next)
        };
        let order = |time: Time| time.map(|it| (it.seconds, it.nanos));
        let mut ids = Vec::from_iter(
            members.into_iter().filter(|it| order(it.1) <= order(until)).map(|it| it.0),
        );
        ids.dedup();
        Ok((ids, next))
    }

    async fn run_job(
        self,
        caller: Arc<Caller>,
        mut job: v1::Job,
        request: v1::ActRequest,
        until: Time,
    ) {
        let (api, caller, request, begun) = (&self, &*caller, &request, &job.clone());
        let is_cancelled = &AtomicBool::new(false);
        let pages = stream::try_unfold(Some(String::new()), move |token| async move {
            let Some(token) = token.filter(|_| !is_cancelled.load(Relaxed)) else {
                return Ok(None);
            };
            let (ids, next) = api.members(begun, until, token).await?;
            let acted = api
                .take_action(caller, v1::ActRequest { ids, listed: true, ..request.clone() })
                .await?;
            Ok::<_, Refusal>(Some((acted, (!next.is_empty()).then_some(next))))
        });
        let outcomes =
            pages.map_ok(move |acted| async move { Ok(api.await_outcomes(caller, acted).await) });
        let mut outcomes = outcomes.try_buffered(PAGES_WATCHED_MAX).boxed();
        while let Some(page) = outcomes.next().await {
            match page {
                Ok(results) => results.into_iter().for_each(|it| count(&mut job, it)),
                Err(refusal) => {
                    (job.state, job.reason) = (JobState::Failed.into(), refusal.message)
                }
            }
            is_cancelled.fetch_or(self.report(&job).await.unwrap_or(false), Relaxed);
        }
        if job.state() == JobState::Running {
            let is_whole =
                job.done + job.pending + job.suspended + job.unchanged + job.refused >= job.total;
            job.set_state(if is_cancelled.load(Relaxed) && !is_whole {
                JobState::Cancelled
            } else {
                JobState::Finished
            });
            self.report(&job).await.ok();
        }
    }
}

fn count(job: &mut v1::Job, result: v1::ActResult) {
    *match result.outcome() {
        Outcome::Done => &mut job.done,
        Outcome::Pending => &mut job.pending,
        Outcome::Suspended => &mut job.suspended,
        Outcome::Unchanged => &mut job.unchanged,
        Outcome::Refused | Outcome::Unspecified => &mut job.refused,
    } += 1;
    if matches!(result.outcome(), Outcome::Suspended | Outcome::Refused) {
        job.reason = result.reason;
    }
}

#[tonic::async_trait]
impl OperatorService for Api {
    async fn act(&self, request: Request<v1::ActRequest>) -> Answer<v1::ActResponse> {
        let (caller, request) = open(request);
        let acted = self.take_action(&caller, request).await?;
        answer(v1::ActResponse { results: self.await_outcomes(&caller, acted).await })
    }

    async fn start_job(
        &self,
        request: Request<v1::StartJobRequest>,
    ) -> Answer<v1::StartJobResponse> {
        let (caller, v1::StartJobRequest { act, until }) = open(request);
        let is_fit = |it: &v1::ActRequest| {
            matches!(it.action(), Action::Resume | Action::Terminate)
                && it.ids.is_empty()
                && !it.dry_run
        };
        let act = act.filter(is_fit).ok_or_else(|| {
            Refusal::bad_request("a job resumes or terminates the members of a cause")
        })?;
        let causes = merge_causes(self.call_all(v1::ListCausesRequest::default()).await?);
        let cause = causes.into_iter().find(|it| it.id == act.cause && it.latest.is_some());
        let cause = cause.ok_or_else(|| {
            Refusal::new(Kind::NotFound, "nothing is suspended for that cause any more")
        })?;
        caller.expect(&cause.application)?;
        let job = v1::Job {
            id: format!("job_{}", hex::encode(rand::random::<[u8; 12]>())),
            action: act.action,
            state: JobState::Running.into(),
            by: caller.name.clone(),
            description: format!("{} at {}", cause.code, cause.place),
            of_instances: cause.instances > 0,
            total: cause.instances + cause.messages,
            cause: cause.id,
            application: cause.application,
            ..Default::default()
        };
        self.report(&job).await?;
        tokio::spawn(self.clone().run_job(caller, job.clone(), act, until.or(cause.latest)));
        answer(v1::StartJobResponse { job: Some(job) })
    }

    async fn list_jobs(
        &self,
        request: Request<v1::ListJobsRequest>,
    ) -> Answer<v1::ListJobsResponse> {
        let ((caller, _), mut jobs) =
            (open(request), self.update_jobs(UpdateJobs::default()).await?);
        jobs.retain(|it| caller.sees(&it.application));
        jobs.iter_mut().for_each(|it| caller.redact(&mut it.reason));
        answer(v1::ListJobsResponse { jobs })
    }

    async fn cancel_job(
        &self,
        request: Request<v1::CancelJobRequest>,
    ) -> Answer<v1::CancelJobResponse> {
        let (caller, v1::CancelJobRequest { id }) = open(request);
        let job = self.update_jobs(UpdateJobs::default()).await?.into_iter().find(|it| it.id == id);
        caller.expect(
            &job.ok_or_else(|| Refusal::new(Kind::NotFound, format!("there is no job {id:?}")))?
                .application,
        )?;
        self.update_jobs(UpdateJobs { progress: None, cancel: id }).await?;
        answer(v1::CancelJobResponse {})
    }
}
