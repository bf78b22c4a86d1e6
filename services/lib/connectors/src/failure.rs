//! Why a task stopped, in the terms that decide what happens to it next.

use std::error::Error;
use std::io;

use trawl_storage::ErrorKind;

/// What is to be done about a [`Failure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// An outage or a refused credential: waited out, however long.
    Transient,
    /// The item itself is bad (a 404, an expired cursor, a corrupt file): parked after a few tries.
    Permanent,
    /// Work is left, but a limit says to stop here: the job is resumed like a failed one.
    Unfinished,
    /// No task of this job can succeed (a full disk, a closed pipe): the job stops at once.
    Halt,
}

/// An error that names its cause for the user.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub fault: Fault,
    pub message: String,
}

impl Failure {
    pub fn new(fault: Fault, message: impl ToString) -> Self {
        Self { fault, message: message.to_string() }
    }

    pub fn transient(message: impl ToString) -> Self {
        Self::new(Fault::Transient, message)
    }

    pub fn permanent(message: impl ToString) -> Self {
        Self::new(Fault::Permanent, message)
    }

    /// The failure or storage error that `error` carries. Without one, a full disk or a closed pipe
    /// halts the job and anything else is waited out.
    pub fn from_io(error: io::Error) -> Self {
        use io::ErrorKind::{BrokenPipe, QuotaExceeded, StorageFull};
        let mut cause: Option<&(dyn Error + 'static)> = Some(&error);
        while let Some(current) = cause {
            if let Some(failure) = current.downcast_ref::<Self>() {
                return failure.clone();
            }
            if let Some(storage) = current.downcast_ref::<trawl_storage::Error>() {
                return storage.clone().into();
            }
            // An `io::Error`'s source skips the error that it wraps.
            cause = match current.downcast_ref::<io::Error>() {
                Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
                None => current.source(),
            };
        }
        let halts = matches!(error.kind(), StorageFull | QuotaExceeded | BrokenPipe);
        Self::new(if halts { Fault::Halt } else { Fault::Transient }, error)
    }
}

impl From<trawl_storage::Error> for Failure {
    fn from(error: trawl_storage::Error) -> Self {
        let fault = match error.kind {
            ErrorKind::Transient => Fault::Transient,
            ErrorKind::Permanent | ErrorKind::Missing => Fault::Permanent,
            ErrorKind::Full => Fault::Halt,
        };
        Self::new(fault, error.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_io_error_gives_the_fault_inside_it() {
        let stored = |kind| io::Error::from(trawl_storage::Error { kind, message: "cause".into() });
        for (error, fault) in [
            (io::Error::other(io::Error::other(Failure::new(Fault::Unfinished, "cause"))), Fault::Unfinished),
            (stored(ErrorKind::Missing), Fault::Permanent),
            (stored(ErrorKind::Full), Fault::Halt),
            (io::Error::new(io::ErrorKind::BrokenPipe, "cause"), Fault::Halt),
            (io::Error::new(io::ErrorKind::PermissionDenied, "cause"), Fault::Transient),
        ] {
            let failure = Failure::from_io(error);
            assert_eq!((failure.fault, failure.message.as_str()), (fault, "cause"));
        }
    }
}
