use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU8, Ordering};

use parking_lot::Mutex;
use tonic::service::Routes;
use tonic::{Request, Response, Status};
use trawl_proto::v1::artifact_intake_service_server::{ArtifactIntakeService, ArtifactIntakeServiceServer};
use trawl_proto::v1::{Parcel, ShipArtifactsRequest, ShipArtifactsResponse};

use super::*;
use crate::Switchboard;

const UP: u8 = 0;
const DOWN: u8 = 1;
/// Stores a batch and never answers.
const MUTE: u8 = 2;

#[derive(Default)]
struct Intake {
    mood: AtomicU8,
    batches: Mutex<BTreeMap<String, Vec<Parcel>>>,
}

#[tonic::async_trait]
impl ArtifactIntakeService for Intake {
    async fn ship_artifacts(
        &self,
        request: Request<ShipArtifactsRequest>,
    ) -> Result<Response<ShipArtifactsResponse>, Status> {
        let (mood, ShipArtifactsRequest { batch, parcels }) = (self.mood.load(Ordering::SeqCst), request.into_inner());
        if mood == DOWN {
            return Err(Status::unavailable("down"));
        }
        self.batches.lock().insert(batch, parcels);
        if mood == MUTE {
            std::future::pending::<()>().await;
        }
        Ok(Response::new(ShipArtifactsResponse {}))
    }
}

impl Intake {
    fn start(mood: u8) -> (Arc<Self>, Channel) {
        let intake = Arc::new(Self { mood: mood.into(), ..Self::default() });
        let board = Switchboard::default();
        board.connect(Routes::new(ArtifactIntakeServiceServer::from_arc(intake.clone())));
        (intake, board.channel())
    }

    fn lines(&self) -> Vec<Value> {
        let batches = self.batches.lock();
        let mut entries: Vec<_> = batches.values().flatten().flat_map(|parcel| &parcel.entries).collect();
        entries.sort_by_key(|entry| entry.time_us);
        entries.iter().map(|entry| serde_json::from_str(&entry.text).unwrap()).collect()
    }

    async fn messages_after_recovery(&self, count: usize) -> Vec<String> {
        self.mood.store(UP, Ordering::SeqCst);
        eventually(|| self.lines().len() >= count).await;
        self.lines().iter().map(|line| line["message"].as_str().unwrap().into()).collect()
    }
}

async fn eventually(holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), wait).await.unwrap();
}

#[tokio::test]
async fn many_tasks_lines_share_a_few_batches_and_keep_their_order() {
    let ((intake, channel), spill) = (Intake::start(UP), tempfile::tempdir().unwrap());
    let files = Shipper::start(channel, spill.path().into()).job("default", "1.000001", "");
    (0..20_000).for_each(|task| files.task_log(task, "collect", "info", "read"));
    eventually(|| intake.batches.lock().values().flatten().map(|parcel| parcel.entries.len()).sum::<usize>() == 20_000)
        .await;
    let lines = intake.lines();
    assert!(lines.iter().map(|line| line["taskId"].as_u64().unwrap()).eq(0..20_000));
    assert_eq!(lines[0]["executor"]["collectStep"], "collect");
    assert!(intake.batches.lock().len() <= 5);
}

#[tokio::test]
async fn what_one_process_spilled_the_next_one_sends() {
    let ((intake, channel), spill) = (Intake::start(DOWN), tempfile::tempdir().unwrap());
    let files = Shipper::start(channel.clone(), spill.path().into()).job("default", "1.000001", "");
    for message in ["one", "two"] {
        files.log("info", "test", message);
        files.shipper.courier.flush().await;
    }
    drop(files);
    std::fs::write(spill.path().join("0-damaged.batch"), b"\xff\xff").unwrap();
    let _next = Shipper::start(channel, spill.path().into());
    assert_eq!(intake.messages_after_recovery(2).await, ["one", "two"]);
    eventually(|| spill.path().read_dir().unwrap().count() == 0).await;
}

#[tokio::test]
async fn a_service_that_never_answers_holds_no_flush_and_gets_each_line_once() {
    let ((intake, channel), spill) = (Intake::start(MUTE), tempfile::tempdir().unwrap());
    let files = Shipper::start(channel.clone(), spill.path().into()).job("default", "1.000001", "");
    for message in ["one", "two", "three"] {
        files.log("info", "test", message);
        files.shipper.courier.flush().await;
    }
    intake.mood.store(UP, Ordering::SeqCst);
    let _next = Shipper::start(channel, spill.path().into());
    assert_eq!(intake.messages_after_recovery(3).await, ["one", "two", "three"]);
}

#[tokio::test]
async fn a_dead_processs_lines_are_stored_once_whether_or_not_it_had_sent_them() {
    for was_sent in [false, true] {
        let ((intake, channel), spill) = (Intake::start(UP), tempfile::tempdir().unwrap());
        let mut buffer = buffer::Buffer::new(spill.path().into());
        // Enough jobs for several batches.
        let messages = Vec::from_iter((0..200).map(|number| number.to_string()));
        for message in &messages {
            let job = JobName { group: "default".into(), id: message.clone(), trace: String::new() };
            buffer.add(&job.into(), vec![job_log_entry("info", "test", message)]);
        }
        let next = Shipper::start(channel, spill.path().into());
        next.recover().await;
        assert!(intake.lines().is_empty(), "the journal of a living process was taken");

        let (batches, journal) = buffer.take().unwrap().cut();
        intake.batches.lock().extend(batches.filter(|_| was_sent).map(|batch| (batch.batch, batch.parcels)));
        drop(journal);
        let file = spill.path().read_dir().unwrap().next().unwrap().unwrap().path();
        std::fs::write(&file, [std::fs::read(&file).unwrap(), b"\x40cut short".into()].concat()).unwrap();
        next.recover().await;
        assert_eq!(intake.messages_after_recovery(200).await, messages);
        assert!(!file.exists());
    }
}

#[tokio::test]
async fn what_does_not_fit_in_the_spill_is_counted_in_the_jobs_log() {
    for (room, kept) in [(0, &[][..]), (8192, &["0", "1"])] {
        let ((intake, channel), spill) = (Intake::start(DOWN), tempfile::tempdir().unwrap());
        let files = Shipper::with_spill(channel, Spill::new(spill.path().into(), room)).job("default", "1.000001", "");
        for number in 0..5 {
            files.log("info", "test", &number.to_string());
            files.shipper.courier.flush().await;
        }
        let mut messages = intake.messages_after_recovery(kept.len() + 1).await;
        assert!(messages.pop().unwrap().starts_with(&format!("{} log lines were dropped", 5 - kept.len())));
        assert_eq!(messages, kept);
    }
}

#[test]
fn a_long_message_is_cut_between_characters() {
    let cut = shortened(&"€".repeat(MAX_MESSAGE_BYTES));
    assert!(cut.len() < MAX_MESSAGE_BYTES + 30 && cut.ends_with("more bytes)"));
}
