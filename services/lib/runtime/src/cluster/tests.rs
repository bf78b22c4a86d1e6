//! The rules of the elections. The tests of the binary run them against etcd.

use trawl_proto::v1::MemberRole::{JobCoordinator, Scheduler, StateStore, TaskExecutor};
use trawl_proto::v1::{Member, OfficeHolder};

use super::view::Term;
use super::{Office, Stance, View};

fn group() -> Office {
    Office::Orchestrator("g".into())
}

/// A Leader, a store and the executors `a`, `b` and `c`.
fn healthy() -> View {
    let roles = [("store", StateStore), ("scheduler", Scheduler), ("coordinator", JobCoordinator)];
    let mut view = View::default();
    for (id, role) in roles.into_iter().chain(["a", "b", "c"].map(|id| (id, TaskExecutor))) {
        let (roles, version) = (vec![role.into()], "1.4.0".into());
        view.members
            .insert(id.into(), Member { id: id.into(), roles, group: "g".into(), version, ..Member::default() });
    }
    view.seat(Office::Scheduler, "scheduler", false);
    view.seat(Office::Coordinator, "coordinator", false);
    view.seat(group(), "coordinator", false);
    view
}

impl View {
    fn seat(&mut self, office: Office, member: &str, captain: bool) {
        self.terms.insert(office, Term { holder: OfficeHolder { member: member.into(), captain }, revision: 1 });
    }

    fn member(&mut self, id: &str) -> &mut Member {
        self.members.get_mut(id).unwrap()
    }

    fn lapse(&mut self, id: &str) {
        self.members.remove(id);
        self.terms.retain(|_, term| term.holder.member != id);
    }

    fn cut(&mut self, from: &[&str], to: &str) {
        from.iter().for_each(|id| self.member(id).unreachable.push(to.into()));
    }

    fn would_be_captains(&self) -> Vec<&str> {
        self.executors("g")
            .map(|member| member.id.as_str())
            .filter(|id| self.captain_stance(id, "g") == Stance::Seek)
            .collect()
    }
}

#[test]
fn a_standby_is_given_the_time_to_step_in() {
    let mut view = healthy();
    let standby = Member { id: "standby".into(), ..view.member("coordinator").clone() };
    view.members.insert("standby".into(), standby);
    assert_eq!(view.standby_stance("standby", &Office::Coordinator), Stance::Keep);
    view.lapse("coordinator");
    assert_eq!(view.leader_absence(None).unwrap(), "there is no active coordinator");
    assert_eq!(view.standby_stance("standby", &Office::Coordinator), Stance::Seek);
    assert!(view.would_be_captains().is_empty());
    view.member("standby").leaving = true;
    assert_eq!(view.would_be_captains(), ["a", "b", "c"]);
}

#[test]
fn the_leader_needs_more_than_half_of_the_executors() {
    let mut view = healthy();
    view.cut(&["a"], "coordinator");
    assert_eq!(view.leader_absence(Some("g")), None);
    assert_eq!(Vec::from_iter(view.working_for("coordinator")), ["b", "c"]);
    view.lapse("c");
    assert!(view.leader_absence(Some("g")).unwrap().starts_with("only 1 of the 2 executors"));
    assert_eq!(view.leader_absence(Some("a group with no executors")), None);
    assert_eq!(view.would_be_captains(), ["a", "b"]);
}

#[test]
fn a_captain_that_most_cannot_reach_is_replaced_and_not_chosen_again() {
    let mut view = healthy();
    view.lapse("coordinator");
    view.seat(group(), "a", true);
    view.cut(&["b"], "a");
    assert!(view.would_be_captains().is_empty());
    view.cut(&["c"], "a");
    assert_eq!(view.captain_stance("a", "g"), Stance::Leave("only 1 of 3 executors reach it".into()));
    assert_eq!(view.would_be_captains(), ["b", "c"]);
}

#[test]
fn versions_are_compatible_within_a_minor_release() {
    let mut view = healthy();
    view.lapse("scheduler");
    (view.member("a").version, view.member("b").version) = ("1.4.7".into(), "1.40.0".into());
    assert_eq!(view.would_be_captains(), ["a", "c"]);
    view.lapse("store");
    assert!(view.would_be_captains().is_empty());
}

#[test]
fn a_member_that_alone_reaches_no_store_holds_no_office() {
    let mut view = healthy();
    view.cut(&["coordinator", "a"], "store");
    assert!(matches!(view.leader_stance("coordinator", "g"), Stance::Leave(_)));
    assert_eq!(view.would_be_captains(), ["b", "c"]);
    view.cut(&["scheduler", "b", "c"], "store");
    assert_eq!(view.leader_absence(Some("g")), None);
}

#[test]
fn a_leader_and_a_captain_never_take_a_group_from_each_other_in_the_same_view() {
    for case in 0..1 << 6 {
        let mut view = healthy();
        let is_set = |bit: usize| case >> bit & 1 == 1;
        for (bit, id) in ["a", "b", "c"].into_iter().enumerate() {
            view.member(id).unreachable.extend(is_set(bit).then(|| "coordinator".into()));
        }
        (view.member("scheduler").leaving, view.member("coordinator").leaving) = (is_set(3), is_set(4));
        view.terms.retain(|office, _| *office != Office::Scheduler || is_set(5));
        let captain_takes_it = !view.would_be_captains().is_empty();
        view.seat(group(), "a", true);
        assert!(!(captain_takes_it && view.leader_stance("coordinator", "g") == Stance::Seek), "{view:?}");
    }
}
