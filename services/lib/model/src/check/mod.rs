//! Finds everything that is wrong with a set of objects.

mod copies;
mod lake;
mod mistakes;
mod network;
mod pipelines;
mod references;
mod syntax;

use std::collections::BTreeSet;

pub use self::copies::route_warnings;
use crate::schema::{self, Reading, Syntax};
use crate::{Catalog, Object, Problem, Severity, placeholder, redact};

/// What the objects are checked for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// They may still be unfinished.
    Save,
    /// They must be complete.
    Run,
}

/// Every problem of the objects, errors first. Open placeholders and missing references are warnings.
pub fn check(objects: &[Object]) -> Vec<Problem> {
    check_with(objects, |_, _| Vec::new())
}

/// The same, with the errors that `deeper` finds in each object, as a field and a message. It is given a catalog of
/// those that can be read.
pub fn check_with(
    objects: &[Object],
    deeper: impl Fn(&Catalog, &Object) -> Vec<(&'static str, String)>,
) -> Vec<Problem> {
    let mut catalog = Catalog::default();
    let mut problems = review(objects, Purpose::Save, &mut catalog);
    for object in objects {
        let mut report = Report { object, purpose: Purpose::Save, problems: &mut problems };
        if object.kind == crate::Kind::Routes {
            route_warnings(&catalog).into_iter().for_each(|warning| report.warning("routes", warning));
        }
        deeper(&catalog, object).into_iter().for_each(|(path, message)| report.error(path, message));
    }
    problems.sort_by_key(|problem| problem.severity);
    problems
}

/// Checks the objects, and adds those that can be read to `catalog`.
pub(crate) fn review(objects: &[Object], purpose: Purpose, catalog: &mut Catalog) -> Vec<Problem> {
    let mut problems = Vec::new();
    let names = references::Names::new(objects, &mut problems);
    let mut routed = false;
    let mut route_gaps = Vec::new();
    for object in objects {
        let reading = schema::read(object);
        let known = problems.len();
        let mut report = Report { object, purpose, problems: &mut problems };
        for (severity, path, message) in &reading.findings {
            report.add(*severity, path, message);
        }
        for path in &reading.unlinked {
            report.unfinished(path, "is required");
        }
        texts(&reading, &mut report);
        if !reading.incomplete {
            match catalog.insert(object, &reading.tidy) {
                Ok(()) => mistakes::find(catalog, &reading, &mut report),
                Err(problem) => report.problems.push(problem),
            }
        } else if purpose == Purpose::Run && !report.problems[known..].iter().any(Problem::is_error) {
            report.error(placeholder::VERBATIM, "lists a field whose text is not a valid value");
        }
        if purpose == Purpose::Run {
            catalog.credentials.extend(redact::values(object, &reading.sites));
        }
        routed |= reading.tidy["input"]["sendToRoutes"] == true;
        if object.kind == crate::Kind::Routes {
            report.problems = &mut route_gaps;
        }
        names.check(&reading.sites, &mut report);
    }
    // What the routes lack harms no one until a collector uses them.
    let excuse = |gap: Problem| if routed { gap } else { Problem { severity: Severity::Warning, ..gap } };
    problems.extend(route_gaps.into_iter().map(excuse));
    problems
}

/// Checks each piece of text that is in use.
fn texts(reading: &Reading, report: &mut Report<'_>) {
    let mut labels = BTreeSet::new();
    for site in reading.sites.iter().filter(|site| site.in_use) {
        let open = placeholder::at(report.object, site);
        if site.text.contains(redact::MARK) {
            report.unfinished(&site.path, "is redacted: apply the export where the value is stored, or fill it in");
        } else if open.is_empty() {
            syntax::check(site, report);
        }
        for (range, placeholder::Placeholder { label, .. }) in open {
            // A search or a password can look like one by chance.
            let is_doubtful = site.syntax == Syntax::Plain && range.len() < site.text.len();
            let or_else = match site.syntax {
                Syntax::Shell => {
                    " with only letters, digits and _./:@%+=,- (a script takes other text through `envVars`), or list \
                     the field in `verbatim` if this is none"
                }
                _ if is_doubtful => ", or list the field in `verbatim` if this is none",
                _ => "",
            };
            if labels.insert(label.clone()) {
                report.unfinished(
                    &site.path,
                    format!("the placeholder `{label}` is open: use --set '{label}=…'{or_else}"),
                );
            }
        }
    }
}

/// Collects the problems of one object.
struct Report<'a> {
    object: &'a Object,
    purpose: Purpose,
    problems: &'a mut Vec<Problem>,
}

impl Report<'_> {
    fn add(&mut self, severity: Severity, path: &str, message: impl std::fmt::Display) {
        self.problems.push(self.object.problem(severity, path, message));
    }

    fn error(&mut self, path: &str, message: impl std::fmt::Display) {
        self.add(Severity::Error, path, message);
    }

    fn warning(&mut self, path: &str, message: impl std::fmt::Display) {
        self.add(Severity::Warning, path, message);
    }

    /// Something that may wait while the object is only saved, but not when it is to run.
    fn unfinished(&mut self, path: &str, message: impl std::fmt::Display) {
        self.add(if self.purpose == Purpose::Run { Severity::Error } else { Severity::Warning }, path, message);
    }
}
