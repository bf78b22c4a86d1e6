//! The two ways an expression fails: when it is read, and when it runs.

/// Source text that is not a valid expression, script or regex.
/// The message gives a position rather than the source, which may hold a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    /// What is wrong.
    pub message: String,
}

impl SyntaxError {
    pub(crate) fn new(message: impl Into<String>) -> SyntaxError {
        SyntaxError { message: message.into() }
    }
}

/// An exception, or a limit of time, memory or stack, that ended an evaluation. The `Env`'s secrets are masked in it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Thrown {
    /// Such as `TypeError: not a function`.
    pub message: String,
}
