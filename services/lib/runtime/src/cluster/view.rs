//! The cluster as one process sees it, and the rules of its elections. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use trawl_proto::v1::MemberRole::{JobCoordinator, Scheduler, StateStore, TaskExecutor};
use trawl_proto::v1::{Member, MemberRole, OfficeHolder};

/// What one member at a time does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Office {
    /// The active scheduler.
    Scheduler,
    /// The active coordinator.
    Coordinator,
    /// This group's orchestrator: the active coordinator or a Captain.
    Orchestrator(String),
}

impl fmt::Display for Office {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scheduler => f.write_str("active scheduler"),
            Self::Coordinator => f.write_str("active coordinator"),
            Self::Orchestrator(group) => write!(f, "orchestrator of group {group}"),
        }
    }
}

/// What a member should do about an office.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stance {
    /// Take it, even from another holder.
    Seek,
    /// Stay as it is, in office or out.
    Keep,
    /// Give it up, for this reason.
    Leave(String),
}

/// One holder's time in an office.
#[derive(Clone, Debug)]
pub(super) struct Term {
    pub holder: OfficeHolder,
    /// Tells this term from any other.
    pub revision: i64,
}

/// The members that hold leases, and their offices.
#[derive(Clone, Debug, Default)]
pub struct View {
    pub(super) members: BTreeMap<String, Member>,
    pub(super) terms: BTreeMap<Office, Term>,
}

/// `state-store`, as on the command line.
pub fn role_name(role: MemberRole) -> String {
    role.as_str_name().trim_start_matches("MEMBER_ROLE_").to_lowercase().replace('_', "-")
}

/// Releases that differ only after the second number store and send the same things.
fn series(version: &str) -> Vec<&str> {
    version.split('.').take(2).collect()
}

fn reaches(from: &Member, to: &Member) -> bool {
    !from.unreachable.contains(&to.id)
}

impl View {
    /// Every member, in the order of their ids.
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.members.values()
    }

    /// The members that run a service.
    pub fn with_role(&self, role: MemberRole) -> impl Iterator<Item = &Member> {
        self.members().filter(move |member| member.roles.contains(&role.into()))
    }

    /// A group's executors.
    pub fn executors(&self, group: &str) -> impl Iterator<Item = &Member> {
        self.with_role(TaskExecutor).filter(move |member| member.group == group)
    }

    /// The groups that have executors.
    pub fn groups(&self) -> BTreeSet<&str> {
        self.with_role(TaskExecutor).map(|member| member.group.as_str()).collect()
    }

    /// Who holds an office, and as what.
    pub fn holder(&self, office: &Office) -> Option<&OfficeHolder> {
        self.terms.get(office).map(|term| &term.holder)
    }

    /// The member that holds an office.
    pub fn incumbent(&self, office: &Office) -> Option<&Member> {
        self.members.get(&self.holder(office)?.member)
    }

    /// The executors that `orchestrator` can leave tasks with.
    pub fn working_for(&self, orchestrator: &str) -> BTreeSet<String> {
        let working =
            |member: &&Member| !member.unreachable.iter().any(|id| id == orchestrator) && !self.is_cut_off(member);
        self.with_role(TaskExecutor).filter(working).map(|member| member.id.clone()).collect()
    }

    /// Why there is no Leader, for this group or for any.
    pub fn leader_absence(&self, group: Option<&str>) -> Option<String> {
        let vacant = |office: Office| {
            let is_held = self.incumbent(&office).is_some_and(|member| self.unfitness(member).is_none());
            (!is_held).then(|| format!("there is no {office}"))
        };
        vacant(Office::Coordinator).or_else(|| vacant(Office::Scheduler)).or_else(|| self.leader_out_of_reach(group?))
    }

    /// Why a group needs a Captain. It needs none for the moment that a standby takes to step in.
    pub fn captain_need(&self, group: &str) -> Option<String> {
        let missing = |role| {
            let has_one = self.with_role(role).any(|member| self.unfitness(member).is_none());
            (!has_one).then(|| format!("no {} is at work", role_name(role)))
        };
        missing(JobCoordinator).or_else(|| missing(Scheduler)).or_else(|| self.leader_out_of_reach(group))
    }

    /// Why an executor cannot be Captain.
    pub fn passed_over(&self, executor: &Member) -> Option<String> {
        let suits = |store: &Member| series(&store.version) == series(&executor.version);
        if let Some(store) = self.with_role(StateStore).next().filter(|_| !self.with_role(StateStore).any(suits)) {
            return Some(format!(
                "its version, {}, is not compatible with the state-store's, {}",
                executor.version, store.version
            ));
        }
        let (reaching, all) = self.reach_of(executor, &executor.group);
        let is_shunned = (all - reaching) * 2 > all;
        self.unfitness(executor).or_else(|| is_shunned.then(|| format!("only {reaching} of {all} executors reach it")))
    }

    /// For a scheduler or a coordinator, and the office of its kind.
    pub fn standby_stance(&self, id: &str, office: &Office) -> Stance {
        self.stance(id, Self::unfitness, self.holder(office).is_none())
    }

    /// For a coordinator, and a group. It leads a group that has nobody else, even while the Leader is absent.
    pub fn leader_stance(&self, id: &str, group: &str) -> Stance {
        if self.holder(&Office::Coordinator).is_none_or(|active| active.member != id) {
            return Stance::Leave("it is not the active coordinator".into());
        }
        let is_vacant = self.holder(&Office::Orchestrator(group.to_owned())).is_none();
        self.stance(id, Self::unfitness, is_vacant || self.leader_absence(Some(group)).is_none())
    }

    /// For an executor, and its group.
    pub fn captain_stance(&self, id: &str, group: &str) -> Stance {
        let office = Office::Orchestrator(group.to_owned());
        let has_captain = self.holder(&office).is_some_and(|holder| holder.captain)
            && self.incumbent(&office).is_some_and(|captain| self.passed_over(captain).is_none());
        // Versions cannot be judged without a store, and no Captain could do anything.
        let has_store = self.with_role(StateStore).next().is_some();
        self.stance(id, Self::passed_over, !has_captain && has_store && self.captain_need(group).is_some())
    }

    fn stance(&self, id: &str, objection: fn(&Self, &Member) -> Option<String>, is_wanted: bool) -> Stance {
        match self.members.get(id).map_or_else(|| Some("it holds no lease".into()), |own| objection(self, own)) {
            Some(reason) => Stance::Leave(reason),
            None if is_wanted => Stance::Seek,
            None => Stance::Keep,
        }
    }

    /// Why a member should hold no office.
    fn unfitness(&self, member: &Member) -> Option<String> {
        let reason = if member.leaving { "it is shutting down" } else { "it reaches no state-store" };
        (member.leaving || self.is_cut_off(member)).then(|| reason.into())
    }

    /// Whether it reaches no store while others do. If nobody does, no other member could do better.
    fn is_cut_off(&self, member: &Member) -> bool {
        let reaches_a_store = |member: &Member| self.with_role(StateStore).any(|store| reaches(member, store));
        let is_store = |member: &Member| member.roles.contains(&StateStore.into());
        !member.unreachable.is_empty()
            && !reaches_a_store(member)
            && self.members().any(|other| !is_store(other) && reaches_a_store(other))
    }

    fn leader_out_of_reach(&self, group: &str) -> Option<String> {
        let (reaching, all) = self.reach_of(self.incumbent(&Office::Coordinator)?, group);
        (all > 0 && reaching * 2 <= all)
            .then(|| format!("only {reaching} of the {all} executors of group {group} reach the active coordinator"))
    }

    /// How many of a group's executors reach a member, and how many there are.
    fn reach_of(&self, member: &Member, group: &str) -> (usize, usize) {
        (self.executors(group).filter(|executor| reaches(executor, member)).count(), self.executors(group).count())
    }
}
