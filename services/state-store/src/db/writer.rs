//! Group commit: the requests that arrive during one commit share the next.

use async_trait::async_trait;
use prost::Message;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tonic::Status;

use super::{Error, Result, Source, TaskKey, Tx, args, digest};

const MAX_BATCH: usize = 256;
/// How long a request id is remembered.
const REQUEST_MEMORY_MS: i64 = 24 * 3600 * 1000;

/// A request that changes the database: wholly, or not at all if it returns an error.
#[async_trait]
pub trait Write: Send + Sync + 'static {
    type Reply: Message + Default;

    /// Does the work. It may be run again, if its transaction is rolled back.
    async fn apply(&self, tx: &mut Tx) -> Result<Self::Reply>;

    /// If not empty, a repeat of this request gets the first one's reply and has no effect.
    fn request_id(&self) -> &str {
        ""
    }

    /// The tasks that it will read, so that a whole batch's are loaded at once.
    fn tasks(&self) -> Vec<TaskKey> {
        Vec::new()
    }
}

/// A [`Write`] of any type, and the caller that waits for it.
#[async_trait]
trait Queued: Send {
    fn tasks(&self) -> Vec<TaskKey>;
    async fn apply(&mut self, tx: &mut Tx) -> Result<()>;
    fn answer(self: Box<Self>, committed: Result<()>);
}

struct Call<W: Write> {
    request: W,
    reply: W::Reply,
    caller: oneshot::Sender<Result<W::Reply>>,
}

#[async_trait]
impl<W: Write> Queued for Call<W> {
    fn tasks(&self) -> Vec<TaskKey> {
        self.request.tasks()
    }

    async fn apply(&mut self, tx: &mut Tx) -> Result<()> {
        self.reply = match self.request.request_id() {
            "" => self.request.apply(tx).await?,
            id => apply_once(&self.request, id, tx).await?,
        };
        Ok(())
    }

    fn answer(self: Box<Self>, committed: Result<()>) {
        let Self { caller, reply, .. } = *self;
        // A caller that has gone is owed nothing.
        let _ = caller.send(committed.map(|()| reply));
    }
}

async fn apply_once<W: Write>(request: &W, id: &str, tx: &mut Tx) -> Result<W::Reply> {
    let key = digest(format!("{} {id}", std::any::type_name::<W::Reply>()));
    tx.run("DELETE FROM requests WHERE at_ms < $1", args![tx.now_ms - REQUEST_MEMORY_MS]).await?;
    if let Some((sealed,)) = tx.row("SELECT reply FROM requests WHERE digest = $1", args![key.clone()]).await? {
        return Ok(W::Reply::decode(tx.unseal(sealed)?.as_slice())?);
    }
    let reply = request.apply(tx).await?;
    tx.run("INSERT INTO requests VALUES ($1, $2, $3)", args![key, tx.now_ms, tx.seal(reply.encode_to_vec())]).await?;
    Ok(reply)
}

#[derive(Clone)]
pub struct Writer(mpsc::Sender<Box<dyn Queued>>);

impl Writer {
    /// The writer runs until its last handle is dropped.
    pub(super) fn start(source: Source) -> Self {
        let (sender, mut queue) = mpsc::channel(MAX_BATCH * 4);
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while queue.recv_many(&mut batch, MAX_BATCH).await > 0 {
                write_batch(&source, std::mem::take(&mut batch)).await;
            }
        });
        Self(sender)
    }

    pub async fn submit<W: Write>(&self, request: W) -> Result<W::Reply> {
        let stopped = || Status::unavailable("the store has stopped");
        let (caller, answer) = oneshot::channel();
        self.0.send(Box::new(Call { request, reply: W::Reply::default(), caller })).await.map_err(|_| stopped())?;
        answer.await.map_err(|_| stopped())?
    }
}

/// Why a batch was not committed.
enum Setback {
    /// The request at this index failed, and everything was rolled back.
    Request(usize, Error),
    /// The transaction could not begin or commit.
    Batch(Error),
}

async fn write_batch(source: &Source, mut batch: Vec<Box<dyn Queued>>) {
    while !batch.is_empty() {
        let silent = |_| Err(Setback::Batch(Status::unavailable("the database does not answer").into()));
        match timeout(source.dialect.patience(), transact(source, &mut batch)).await.unwrap_or_else(silent) {
            Ok(()) => return batch.into_iter().for_each(|call| call.answer(Ok(()))),
            // Its refusal may rest on requests before it that were never committed, so those go first.
            Err(Setback::Request(index @ 1.., _)) => {
                let rest = batch.split_off(index);
                Box::pin(write_batch(source, std::mem::replace(&mut batch, rest))).await;
            }
            Err(Setback::Request(_, error)) => batch.remove(0).answer(Err(error)),
            Err(Setback::Batch(error)) => {
                let status = Status::from(error);
                return batch.into_iter().for_each(|call| call.answer(Err(status.clone().into())));
            }
        }
    }
}

async fn transact(source: &Source, batch: &mut [Box<dyn Queued>]) -> std::result::Result<(), Setback> {
    let tasks: Vec<_> = batch.iter().flat_map(|call| call.tasks()).collect();
    let mut tx = source.begin().await.map_err(Setback::Batch)?;
    tx.load_tasks(tasks).await.map_err(Setback::Batch)?;
    for (index, call) in batch.iter_mut().enumerate() {
        if let Err(error) = call.apply(&mut tx).await {
            // If this fails too, the connection is closed, which has the same effect.
            let _ = tx.end("ROLLBACK").await;
            return Err(Setback::Request(index, error));
        }
    }
    tx.commit().await.map_err(Setback::Batch)
}
