//! The faults that the fault test draws from.

use std::time::Duration;

use super::{ANYONE, Cluster, ETCD, LEASE_TTL, POSTGRES};

/// The processes that the faults are meant for.
pub const PROCESSES: [&str; 11] = [
    "artifact-1",
    "artifact-2",
    "coordinator-1",
    "coordinator-2",
    "executor-1",
    "executor-2",
    "executor-3",
    "scheduler-1",
    "scheduler-2",
    "store-1",
    "store-2",
];

#[derive(Clone, Debug)]
pub struct Fault {
    harm: Harm,
    victims: Vec<&'static str>,
}

#[derive(Clone, Debug)]
enum Harm {
    Kill,
    Terminate,
    Freeze,
    CutFrom(Vec<&'static str>),
    Crash,
}

fn of_role(role: &str) -> Vec<&'static str> {
    PROCESSES.into_iter().filter(|name| name.starts_with(role)).collect()
}

impl Fault {
    /// Each harm done to each role, and each server crashed, in a random order.
    pub fn deck(random: &mut fastrand::Rng) -> Vec<Self> {
        let mut deck = Vec::from([ETCD, POSTGRES].map(|server| Self { harm: Harm::Crash, victims: vec![server] }));
        for role in ["artifact", "coordinator", "executor", "scheduler", "store"] {
            let storage = if role == "store" { vec![POSTGRES] } else { of_role("store") };
            let far_sides = [vec![ANYONE], vec![ETCD], PROCESSES.to_vec(), of_role("executor"), storage];
            let cut = Harm::CutFrom(far_sides[random.usize(..far_sides.len())].clone());
            for harm in [Harm::Kill, Harm::Terminate, Harm::Freeze, cut] {
                let mut victims = of_role(role);
                random.shuffle(&mut victims);
                // Without both of a pair, the Leader is absent and a Captain is needed.
                let takes_two = random.f64() < if matches!(role, "coordinator" | "scheduler") { 0.6 } else { 0.15 };
                victims.truncate(1 + usize::from(takes_two));
                deck.push(Self { harm, victims });
            }
        }
        // Only the fence stops an executor that wakes up with a task in hand.
        deck.extend(of_role("executor").into_iter().map(|name| Self { harm: Harm::Freeze, victims: vec![name] }));
        random.shuffle(&mut deck);
        deck
    }

    /// Whether it can begin while the `open` ones last. SIGTERM before a process has its handlers would be a kill.
    pub fn fits<'a>(&self, cluster: &Cluster, mut open: impl Iterator<Item = &'a Self>) -> bool {
        let is_early =
            matches!(self.harm, Harm::Terminate) && self.victims.iter().any(|name| cluster.url(name).is_none());
        !is_early && open.all(|other| other.victims.iter().all(|name| !self.victims.contains(name)))
    }

    /// Freezes and cuts outlast the lease.
    pub fn length(&self, random: &mut fastrand::Rng) -> Duration {
        LEASE_TTL.mul_f64(match self.harm {
            Harm::Freeze => 1.5 + random.f64(),
            Harm::CutFrom(_) => 1.5 + random.f64() * 1.8,
            Harm::Kill | Harm::Terminate => random.f64() * 2.5,
            Harm::Crash => random.f64() * 1.5,
        })
    }

    pub fn begin(&self, cluster: &mut Cluster) {
        for name in &self.victims {
            match &self.harm {
                Harm::Kill => cluster.kill(name),
                Harm::Terminate => cluster.terminate(name),
                Harm::Freeze => cluster.freeze(name),
                Harm::CutFrom(others) => others.iter().for_each(|other| cluster.cut(name, other)),
                Harm::Crash if *name == ETCD => cluster.etcd.crash(),
                Harm::Crash => cluster.postgres.crash(),
            }
        }
    }

    pub fn end(&self, cluster: &mut Cluster) {
        for name in &self.victims {
            match &self.harm {
                Harm::Kill | Harm::Terminate => cluster.spawn(name, &[]),
                Harm::Freeze => cluster.thaw(name),
                Harm::CutFrom(others) => others.iter().for_each(|other| cluster.mend(name, other)),
                Harm::Crash if *name == ETCD => cluster.etcd.recover(),
                Harm::Crash => cluster.postgres.recover(),
            }
        }
    }
}
