//! What a source reads from outside itself: fields, globals and secrets.

use std::collections::{BTreeSet, HashMap};

use super::EVENT;

/// The names that are not fields. An event's own `Date` or `Error` is read as `__e.Date`.
pub(super) fn is_global(name: &str) -> bool {
    const GLOBALS: &str = "Array ArrayBuffer BigInt Boolean Buffer C DataView Date Error Infinity JSON Map Math NaN Number \
        Object RangeError Reflect RegExp Set String Symbol SyntaxError TypeError URIError Uint8Array WeakMap WeakSet atob \
        btoa decodeURI decodeURIComponent encodeURI encodeURIComponent escape isFinite isNaN parseFloat parseInt undefined \
        unescape";
    GLOBALS.split(' ').any(|global| global == name)
}

#[derive(Default)]
pub(crate) struct Names {
    /// Top-level fields, in order of first use.
    pub fields: Vec<String>,
    /// Whether `__e` itself is needed, and not just its members with constant names.
    pub whole_event: bool,
    /// The members of `__e` with constant names that are read, assigned or deleted.
    pub members: BTreeSet<String>,
    /// Whether `__e` is used in any other way.
    pub reaches_any_member: bool,
    /// Whether anything is assigned or deleted, so that one part can change what another sees.
    pub assigns: bool,
    /// Whether the result can change while the fields stay the same.
    pub volatile: bool,
    /// Members of `C`, such as `C.Time.strftime`.
    pub library: BTreeSet<String>,
    pub secrets: Vec<String>,
    /// Each chain of constant member names that starts at a field, joined with dots.
    paths: BTreeSet<String>,
    positions: HashMap<String, usize>,
    /// The positions of the fields that are used as variables.
    bare: BTreeSet<usize>,
}

impl Names {
    /// Notes a read of `path`, whose first name is a field, and gives the parameter that holds the field.
    pub(super) fn read_field(&mut self, path: &[&str], as_variable: bool) -> String {
        let position = *self.positions.entry(path[0].to_owned()).or_insert_with(|| {
            self.fields.push(path[0].to_owned());
            self.fields.len() - 1
        });
        if as_variable {
            self.bare.insert(position);
        }
        self.paths.insert(path.join("."));
        parameter(position)
    }

    pub(super) fn read_global(&mut self, path: &[&str]) {
        self.volatile |= matches!(
            path,
            ["Date"]
                | ["Date", "now", ..]
                | ["Math", "random", ..]
                | ["C", "Secret", ..]
                | ["C", _, "random" | "uuidv4", ..]
        );
        match path {
            ["C", "vars" | "env", ..] | ["C"] => {}
            ["C", ..] => drop(self.library.insert(path[..path.len().min(3)].join("."))),
            _ => {}
        }
    }

    /// Notes a use of `__e`: of one member, or of who knows which.
    pub(super) fn touch_event(&mut self, member: Option<&str>) {
        match member {
            Some(member) => drop(self.members.insert(member.to_owned())),
            None => self.reaches_any_member = true,
        }
    }

    pub(super) fn read_secret(&mut self, id: &str) {
        if !self.secrets.iter().any(|known| known == id) {
            self.secrets.push(id.to_owned());
        }
    }

    /// Whether the value at a dotted path is read: itself, a part of it, or an object that holds it.
    pub fn mentions(&self, dotted: &str) -> bool {
        let within = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        self.paths.iter().any(|path| within(path, dotted) || within(dotted, path))
    }

    /// `(function ($$0, $$1) { var status = $$0;`. Numbered parameters let `__e.x` work where a local `x` hides the field.
    pub(super) fn function_head(&self) -> String {
        let parameters = (0..self.fields.len()).map(parameter).chain(self.whole_event.then(|| EVENT.to_owned()));
        let variables =
            self.bare.iter().map(|&position| format!(" var {} = {};", self.fields[position], parameter(position)));
        format!("(function ({}) {{{}", parameters.collect::<Vec<_>>().join(", "), variables.collect::<String>())
    }
}

fn parameter(position: usize) -> String {
    format!("$${position}")
}
