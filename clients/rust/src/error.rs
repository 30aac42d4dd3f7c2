//! What a failed call returns.

use std::collections::HashMap;
use std::error::Error as _;
use std::fmt;
use std::time::Duration;

use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::v1::ErrorReason;

/// The outcome of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A call failed: on the server, on the way, or before anything was sent.
#[derive(Clone, Debug)]
pub struct Error {
    code: Code,
    reason: Option<ErrorReason>,
    message: String,
    details: HashMap<String, String>,
    retry_after: Option<Duration>,
}

impl Error {
    /// The gRPC status code. After `DeadlineExceeded`, a write may still have been committed.
    pub fn code(&self) -> Code {
        self.code
    }

    /// Why the call failed. `None` when the failure came from the network or a proxy, and
    /// `Unspecified` for a reason that is newer than this crate.
    pub fn reason(&self) -> Option<ErrorReason> {
        self.reason
    }

    /// What went wrong, for people.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// May hold "field", "limit" and "value".
    pub fn details(&self) -> &HashMap<String, String> {
        &self.details
    }

    /// How long the server asked the caller to wait, if it did.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    pub(crate) fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            reason: None,
            message: message.into(),
            details: HashMap::new(),
            retry_after: None,
        }
    }

    pub(crate) fn invalid(field: &str, problem: impl fmt::Display) -> Self {
        Self {
            reason: Some(ErrorReason::InvalidField),
            details: HashMap::from([("field".into(), field.into())]),
            ..Self::new(Code::InvalidArgument, format!("{field} {problem}"))
        }
    }

    pub(crate) fn changed(what: &str) -> Self {
        Self {
            reason: Some(ErrorReason::ChangedDuringRead),
            ..Self::new(Code::Aborted, format!("{what}: read it again"))
        }
    }

    pub(crate) fn timed_out() -> Self {
        Self::new(Code::DeadlineExceeded, "no answer came in time")
    }

    pub(crate) fn at(mut self, address: &str) -> Self {
        if self.code == Code::Unavailable && self.reason.is_none() {
            self.message = format!("can't reach recalld at {address}: {}", self.message);
        }
        self
    }

    pub(crate) fn is_transient(&self) -> bool {
        match self.code {
            Code::ResourceExhausted => {
                self.retry_after.is_some() || self.reason == Some(ErrorReason::RateLimited)
            }
            // A stopping server or a proxy cancelled the stream.
            Code::Cancelled => self.reason.is_none(),
            code => code == Code::Unavailable,
        }
    }

    /// tonic gives its own failures other codes than gRPC's other implementations do.
    fn without_reason(status: &Status) -> Self {
        let message = status.message();
        if message == tonic::TimeoutExpired(()).to_string() {
            return Self::timed_out();
        }
        if let Some(cause) = status.source() {
            return Self::new(Code::Unavailable, format!("{message}: {}", root(cause)));
        }
        let cut_off = message.contains("missing grpc-status") || message.contains("Unexpected EOF");
        let code = match status.code() {
            Code::OutOfRange => Code::ResourceExhausted,
            Code::Unknown | Code::Internal if cut_off => Code::Unavailable,
            code => code,
        };
        Self::new(code, message)
    }
}

/// The innermost cause, which is the one that says what happened.
pub(crate) fn root<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> &'a (dyn std::error::Error + 'static) {
    error.source().map_or(error, root)
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        let error = match status.get_details_error_info() {
            Some(info) => Self {
                reason: Some(ErrorReason::from_str_name(&info.reason).unwrap_or_default()),
                details: info.metadata,
                ..Self::new(status.code(), status.message())
            },
            None => Self::without_reason(&status),
        };
        let retry_after = status.get_details_retry_info().and_then(|info| info.retry_delay);
        Self { retry_after, ..error }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.reason {
            Some(reason) => write!(f, "{} ({})", self.message, reason.as_str_name()),
            None => write!(f, "{} ({:?})", self.message, self.code),
        }
    }
}

impl std::error::Error for Error {}
