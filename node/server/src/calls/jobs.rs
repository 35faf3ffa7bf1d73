//! The list of jobs. A job runs on the node that was asked, and reports to the first partition's
//! leader, so that any node can show it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fermata_proto::v1::{self, JobState};
use parking_lot::Mutex;

use super::{Call, timestamp};
use crate::cluster::Leader;
use crate::peer::UpdateJobs;
use crate::refusal::Refusal;

const KEPT_FOR: Duration = Duration::from_secs(3600);
const JOBS_MAX: usize = 100;
/// A job reports every few seconds.
const SILENCE_MAX: Duration = Duration::from_secs(60);

/// Each with when it last reported.
#[derive(Default)]
struct Jobs(Mutex<Vec<(v1::Job, Instant)>>);

impl Call for UpdateJobs {
    type Answer = v1::ListJobsResponse;

    async fn run(self, leader: &Arc<Leader>) -> Result<Self::Answer, Refusal> {
        let (mut jobs, is_running) =
            (leader.state::<Jobs>().0.lock(), |it: &v1::Job| it.state() == JobState::Running);
        jobs.retain(|(_, at)| at.elapsed() < KEPT_FOR);
        for (job, at) in jobs.iter_mut().filter(|it| is_running(&it.0)) {
            if job.id == self.cancel {
                job.set_state(JobState::Cancelled);
            } else if at.elapsed() > SILENCE_MAX {
                job.set_state(JobState::Failed);
                job.reason = "the node that ran it has stopped".into();
            }
        }
        if let Some(job) = self.progress {
            let mut job = v1::Job { updated_at: timestamp(jiff::Timestamp::now()), ..job };
            match jobs.iter().position(|it| it.0.id == job.id) {
                Some(index) => {
                    if is_running(&job) && jobs[index].0.state() == JobState::Cancelled {
                        job.set_state(JobState::Cancelled);
                    }
                    jobs[index] = (job, Instant::now());
                }
                None if jobs.iter().any(|(it, _)| is_running(it) && it.cause == job.cause) => {
                    return Err(Refusal::conflict("a job is already working on that cause"));
                }
                None => jobs.push((job, Instant::now())),
            }
        }
        if let Some(oldest) =
            jobs.iter().position(|it| !is_running(&it.0)).filter(|_| jobs.len() > JOBS_MAX)
        {
            jobs.remove(oldest);
        }
        Ok(v1::ListJobsResponse { jobs: jobs.iter().map(|it| it.0.clone()).collect() })
    }
}
