//! Why a task stopped, in the terms that decide what happens to it next.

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
}
