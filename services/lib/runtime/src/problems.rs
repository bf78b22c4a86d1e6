//! What is wrong with a configuration, as a gRPC status.

use std::collections::BTreeSet;

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};
use trawl_model::{Problem, Problems};

/// A status travels in headers, escaped and again in its details, and peers refuse more than about 8 KiB of those.
const MAX_REPORT_BYTES: usize = 1600;
const MAX_LINE_CHARS: usize = MAX_REPORT_BYTES / 4;

/// INVALID_ARGUMENT, with a field violation for each problem that fits.
pub fn refusal(problems: Problems) -> Status {
    let (message, shown) = report(problems);
    let mut details = ErrorDetails::new();
    for problem in shown {
        details.add_bad_request_violation(cut(&problem.path), cut(&problem.message));
    }
    Status::with_error_details(Code::InvalidArgument, message, details)
}

/// FAILED_PRECONDITION, with a violation for each problem that fits.
pub fn undeployable(problems: Problems) -> Status {
    let (message, shown) = report(problems);
    let mut details = ErrorDetails::new();
    for problem in shown {
        details.add_precondition_failure_violation("CONFIGURATION", cut(&problem.path), cut(&problem.message));
    }
    Status::with_error_details(Code::FailedPrecondition, format!("nothing was deployed:\n{message}"), details)
}

/// A message of the first problems, one a line, and those problems.
fn report(Problems(mut problems): Problems) -> (String, Vec<Problem>) {
    let mut seen = BTreeSet::new();
    problems.retain(|problem| seen.insert(problem.to_string()));
    let mut bytes = 0;
    let fits = |line: &String| {
        bytes += line.len();
        bytes <= MAX_REPORT_BYTES
    };
    let mut lines: Vec<_> = problems.iter().map(line).take_while(fits).collect();
    let left_out = problems.split_off(lines.len()).len();
    lines.extend((left_out > 0).then(|| format!("and {left_out} more")));
    (lines.join("\n"), problems)
}

/// A problem without its severity, which the place where it is shown tells.
pub fn line(problem: &Problem) -> String {
    let parts = [&problem.origin, &problem.path, &problem.message].map(String::as_str);
    cut(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": "))
}

fn cut(text: &str) -> String {
    text.chars().take(MAX_LINE_CHARS).collect()
}
