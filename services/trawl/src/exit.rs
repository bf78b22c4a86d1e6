//! From a command's error to its message and exit status: 1 for a failure, 2 for bad usage or configuration.

use std::io;

use tonic::{Code, Status};
use tonic_types::StatusExt;
use trawl_model::Problems;

/// A mistake in the command line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

/// A failure that the command has already explained.
#[derive(Debug, thiserror::Error)]
#[error("failed")]
pub struct Reported;

/// Writes a line to stderr. Unlike `eprintln!`, it survives a closed pipe.
#[macro_export]
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(std::io::stderr(), $($text)*);
    }};
}

/// Prints the error, if there is one.
pub fn status(result: anyhow::Result<()>) -> i32 {
    let Err(error) = result else { return 0 };
    let (message, status) = if let Some(status) = error.downcast_ref::<Status>() {
        let is_usage = matches!(status.code(), Code::InvalidArgument | Code::NotFound)
            || status.get_details_precondition_failure().is_some();
        let cause = error.root_cause().to_string();
        let is_news = std::error::Error::source(status).is_some() && !status.message().contains(&cause);
        let cause = is_news.then(|| format!(": {cause}"));
        (format!("{}{}", status.message(), cause.unwrap_or_default()), if is_usage { 2 } else { 1 })
    } else if error.is::<Usage>() || error.is::<Problems>() {
        (error.to_string(), 2)
    } else if error.is::<Reported>() {
        return 1;
    } else if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        ("stdout was closed before everything was printed".to_owned(), 1)
    } else {
        (format!("{error:#}"), 1)
    };
    let is_labelled = message.starts_with("error") || message.starts_with("warning");
    say!("{}{message}", if is_labelled { "" } else { "error: " });
    status
}
