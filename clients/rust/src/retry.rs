//! Decides whether and when to try again.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use crate::{Error, Result};

const FIRST_BACKOFF: Duration = Duration::from_millis(25);
const LONGEST_BACKOFF: Duration = Duration::from_secs(1);
const SHORTEST_ATTEMPT: Duration = Duration::from_millis(50);
/// Stands for any longer time, which could overflow an `Instant` or gRPC's timeout header.
const FOREVER: Duration = Duration::from_secs(365 * 24 * 3600);

/// The time that one call has left, and the pauses between its attempts.
pub(crate) struct Attempts {
    timeout: Duration,
    retry_timeout: Duration,
    deadline: Instant,
    retry_until: Option<Instant>,
    backoff: Duration,
}

impl Attempts {
    pub fn new(timeout: Duration, retry_timeout: Duration) -> Self {
        let timeout = timeout.min(FOREVER);
        Self {
            timeout,
            retry_timeout: retry_timeout.min(FOREVER),
            deadline: Instant::now() + timeout,
            retry_until: None,
            backoff: FIRST_BACKOFF,
        }
    }

    /// A long read got further, so its time starts afresh.
    pub fn restart(&mut self) {
        *self = Self::new(self.timeout, self.retry_timeout);
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = timeout_at(self.deadline, work).await;
        outcome.unwrap_or_else(|_| Err(Error::timed_out()))
    }

    /// Waits until the next attempt is due, or gives the error back if there is to be none.
    pub async fn pause_after(&mut self, error: Error) -> Result<()> {
        let now = Instant::now();
        let allowed = self.retry_timeout.min(self.time_left().saturating_sub(SHORTEST_ATTEMPT));
        let retry_until = *self.retry_until.get_or_insert(now + allowed);
        let asked = error.retry_after().unwrap_or_default().min(FOREVER);
        let jitter = f64::from(uuid::Uuid::new_v4().as_fields().0) / f64::from(u32::MAX);
        let pause = asked + self.backoff.mul_f64(0.5 + jitter / 2.0);
        if !error.is_transient() || now + pause >= retry_until {
            return Err(error);
        }
        self.backoff = LONGEST_BACKOFF.min(self.backoff * 2);
        sleep(pause).await;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tonic::{Code, Status};
    use tonic_types::{ErrorDetails, StatusExt};

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn exhausted(reason: &str, wait: Option<Duration>) -> Error {
        let mut details = ErrorDetails::with_error_info(reason, "recalld", []);
        if wait.is_some() {
            details.set_retry_info(wait);
        }
        Status::with_error_details(Code::ResourceExhausted, "no", details).into()
    }

    async fn time_spent(mut attempts: Attempts, error: Error) -> Duration {
        let start = Instant::now();
        while attempts.pause_after(error.clone()).await.is_ok() {}
        start.elapsed()
    }

    #[tokio::test(start_paused = true)]
    async fn retries_end_with_the_shorter_timeout() {
        let down = Error::new(Code::Unavailable, "down");
        for (timeout, retry_timeout) in [(Duration::MAX, 5 * SECOND), (5 * SECOND, Duration::MAX)] {
            let spent = time_spent(Attempts::new(timeout, retry_timeout), down.clone()).await;
            assert!(3 * SECOND < spent && spent < 6 * SECOND, "{spent:?}");
        }
        assert!(time_spent(Attempts::new(SECOND, Duration::ZERO), down).await.is_zero());
    }

    #[tokio::test(start_paused = true)]
    async fn an_aborted_write_is_not_retried() {
        let erased = Error::new(Code::Aborted, "erased");
        assert!(time_spent(Attempts::new(60 * SECOND, 30 * SECOND), erased).await.is_zero());
    }

    #[tokio::test(start_paused = true)]
    async fn a_rate_limit_is_waited_out_but_a_cap_is_not() {
        let attempts = || Attempts::new(60 * SECOND, 30 * SECOND);
        let limited = exhausted("ERROR_REASON_RATE_LIMITED", Some(20 * SECOND));
        assert_eq!(time_spent(attempts(), limited).await.as_secs(), 20);
        let full = exhausted("ERROR_REASON_MEMORY_CAP_REACHED", None);
        assert!(time_spent(attempts(), full).await.is_zero());
    }
}
