//! The function `drop`: discards the events that its filter selects.

use super::{Action, Function, Outcome};
use crate::formula::Binder;

pub(super) struct Drop;

impl Function for Drop {
    fn start<'a>(&'a self, _: &mut Binder<'a>) -> Action<'a> {
        Box::new(|_| Outcome::Dropped)
    }
}
