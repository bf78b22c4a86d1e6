//! Every slot is run once, or recorded as skipped.

use proptest::prelude::*;
use tokio_util::sync::CancellationToken;
use trawl_proto::v1::{SlotKind, Timetable};

use super::peers::{World, minutely};
use super::*;
use crate::Scheduler;

fn minutes(range: std::ops::RangeInclusive<i64>) -> Vec<i64> {
    range.map(|minute| START + minute * MINUTE).collect()
}

fn sorted(mut times: Vec<i64>) -> Vec<i64> {
    times.sort_unstable();
    times
}

#[tokio::test]
async fn a_new_schedule_starts_from_when_it_was_enabled_and_sleeps_between_slots() {
    let world = World::default();
    world.enable(minutely("case"), START + 90 * SECOND);
    let mut scheduler = world.start(START + 91 * SECOND).await;
    assert_eq!(scheduler.step(START + 91 * SECOND).await, Some(START + 2 * MINUTE));
    assert_eq!(world.records().calls, 0);
    world.records().outage = 2;
    world.run(&mut scheduler, START + 2 * MINUTE, START + 4 * MINUTE).await;
    assert_eq!(world.slot_times(), minutes(2..=4));
}

#[tokio::test]
async fn runs_missed_during_downtime_are_paced_and_hold_up_no_current_slot() {
    let (world, back_ms) = (World::default(), START + 3 * HOUR + 30 * SECOND);
    world.enable(minutely("case"), START);
    let mut scheduler = world.start(back_ms).await;
    let mut now_ms = back_ms;
    while now_ms <= START + 3 * HOUR + MINUTE {
        now_ms = scheduler.step(now_ms).await.unwrap();
    }
    assert_eq!(world.slot_times(), [minutes(1..=16), minutes(181..=181)].concat());
    let kinds: Vec<_> = world.records().jobs[15..].iter().map(|job| job.kind()).collect();
    assert_eq!(kinds, [SlotKind::CatchUp, SlotKind::Unspecified]);

    world.run(&mut scheduler, now_ms, START + 3 * HOUR + 2 * MINUTE).await;
    assert_eq!(sorted(world.slot_times()), minutes(1..=182));
    assert_eq!(world.records().terms[&1].mark_ms, START + 182 * MINUTE);
}

#[tokio::test]
async fn a_stateful_collector_catches_up_in_order() {
    let (world, back_ms) = (World::default(), START + 3 * HOUR - 200);
    world.enable(Timetable { in_order: true, ..minutely("case") }, START);
    world.run(&mut world.start(back_ms).await, back_ms, START + 3 * HOUR + MINUTE).await;
    assert_eq!(world.slot_times(), minutes(1..=181));
}

#[tokio::test]
async fn without_resume_missed_one_record_covers_the_gap() {
    let (world, back_ms) = (World::default(), START + 3 * HOUR + 30 * SECOND);
    world.enable(Timetable { resume_missed: false, ..minutely("case") }, START);
    world.records().loses_marks = true;
    world.run(&mut world.start(START).await, START, START + 2 * MINUTE).await;
    world.run(&mut world.start(back_ms).await, back_ms, back_ms + MINUTE).await;
    assert_eq!(world.slot_times(), [minutes(1..=2), minutes(180..=181)].concat());
    let gap = world.records().jobs[2].clone();
    assert_eq!((gap.kind(), gap.earliest_ms), (SlotKind::Skipped, Some(START + 2 * MINUTE)));
    assert!(gap.reason.contains("from 2024-06-12T00:03:00Z to 2024-06-12T03:00:00Z"), "{}", gap.reason);
}

#[tokio::test]
async fn an_edit_replays_nothing_and_records_what_was_left() {
    let (world, edit_ms) = (World::default(), START + HOUR + 30 * SECOND);
    let old = world.enable(minutely("case"), START);
    let mut scheduler = world.start(edit_ms).await;
    scheduler.step(edit_ms).await;
    world.records().terms.get_mut(&old).unwrap().until_ms = Some(edit_ms);
    world.enable(Timetable { cron: "*/10 * * * *".into(), ..minutely("case") }, edit_ms);
    scheduler.load(|| edit_ms).await;
    world.run(&mut scheduler, edit_ms, START + 70 * MINUTE).await;
    assert_eq!(world.slot_times(), [minutes(1..=16), minutes(60..=60), minutes(70..=70)].concat());
    let gap = world.records().jobs[16].clone();
    assert_eq!((gap.kind(), gap.earliest_ms), (SlotKind::Skipped, Some(START + 16 * MINUTE)));
    assert!(!world.records().terms.contains_key(&old));
}

#[tokio::test]
async fn a_clock_that_jumps_neither_doubles_a_slot_nor_stalls_the_schedule() {
    let (world, year) = (World::default(), 365 * 24 * HOUR);
    world.enable(Timetable { resume_missed: false, ..minutely("case") }, START);
    let mut scheduler = world.start(START).await;
    world.run(&mut scheduler, START, START + 10 * MINUTE).await;
    world.run(&mut scheduler, START + 5 * MINUTE, START + 11 * MINUTE).await;
    assert_eq!(world.slot_times(), minutes(1..=11));

    scheduler.step(START + year).await;
    assert_eq!(world.slot_times()[11..], [START + year - MINUTE, START + year]);
    world.run(&mut scheduler, START + 11 * MINUTE + SECOND, START + 13 * MINUTE).await;
    assert_eq!(world.slot_times()[13..], minutes(12..=13));
}

#[tokio::test]
async fn ten_thousand_schedules_share_a_few_calls_and_a_bounded_catch_up() {
    let world = World::default();
    (0..10_000).for_each(|number| _ = world.enable(minutely(&format!("c{number}")), START));
    world.start(START).await.step(START + MINUTE).await;
    assert_eq!(world.slot_times(), vec![START + MINUTE; 10_000]);
    assert_eq!(world.records().calls, 11);

    world.records().waiting.clear();
    world.start(START + HOUR + 30 * SECOND).await.step(START + HOUR + 30 * SECOND).await;
    assert_eq!(world.slot_times()[10_000..], vec![START + 2 * MINUTE; 1000]);
}

#[tokio::test]
async fn a_running_scheduler_finds_its_group_and_stops_when_told() {
    let (world, stop) = (World::default(), CancellationToken::new());
    world.enable(minutely("case"), trawl_proto::now_ms() - 3 * MINUTE);
    let watch = async {
        while world.slot_times().len() < 3 {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
        stop.cancel();
    };
    let scheduler = Scheduler::new(world.peers());
    tokio::join!(scheduler.run(Some("default".into()), stop.clone()), watch);
    assert!(sorted(world.slot_times()).windows(2).all(|pair| pair[1] - pair[0] == MINUTE));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..seeded() })]

    #[test]
    fn two_schedulers_that_crash_anywhere_lose_no_slot(
        in_order: bool,
        steps in prop::collection::vec((0..2_usize, 0..40 * MINUTE, any::<[bool; 4]>()), 1..20),
    ) {
        let world = World::default();
        world.enable(Timetable { in_order, ..minutely("case") }, START);
        let end_ms = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
            let (mut schedulers, mut now_ms) = ([world.start(START).await, world.start(START).await], START);
            for (which, pause, [is_short, restarts, dies_before_marking, jobs_start]) in steps {
                now_ms += if is_short { pause / 60 } else { pause };
                world.records().loses_marks = dies_before_marking;
                schedulers[which].step(now_ms).await;
                if restarts || dies_before_marking {
                    schedulers[which] = world.start(now_ms).await;
                }
                world.records().waiting.retain(|_, _| !jobs_start);
            }
            let end_ms = now_ms - now_ms % MINUTE + 2 * MINUTE;
            world.run(&mut world.start(now_ms).await, now_ms, end_ms).await;
            end_ms
        });
        let times = if in_order { world.slot_times() } else { sorted(world.slot_times()) };
        prop_assert_eq!(times, minutes(1..=(end_ms - START) / MINUTE));
    }
}
