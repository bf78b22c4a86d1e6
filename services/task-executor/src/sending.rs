//! What the engine takes for a network destination's file: a shipment, and the dead letters that it leaves.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use trawl_connectors::{Outlet, Sender, Shipment};
use trawl_engine::File;
use trawl_proto::v1::StagedFile;

use crate::attempt::Context;
use crate::commit::crash_point;
use crate::finished::Finished;

pub struct Sending {
    cx: Arc<Context>,
    shipment: Shipment,
    destination: String,
    finished: Finished,
}

impl Sending {
    /// `serial` is that of the dead-letter file.
    pub fn start(
        cx: &Arc<Context>,
        sender: &Arc<Sender>,
        outlet: Arc<dyn Outlet>,
        destination: &str,
        serial: String,
        finished: &Finished,
    ) -> Self {
        let tag = cx.job.tag(cx.attempt.task);
        let stage = Box::new(move |extension: &str| outlet.stage("", &tag, &serial, extension));
        let shipment = Shipment::new(sender.clone(), stage, Arc::new(cx.log.clone()), cx.control.stop.clone());
        Self { cx: cx.clone(), shipment, destination: destination.to_owned(), finished: finished.clone() }
    }
}

impl Write for Sending {
    fn write(&mut self, frames: &[u8]) -> io::Result<usize> {
        self.shipment.write(frames)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.shipment.flush()
    }
}

impl File for Sending {
    fn finish(self: Box<Self>, _events: u64, _: Option<&trawl_expr::Bounds>) -> io::Result<()> {
        let delivered = self.shipment.finish()?;
        crash_point("acknowledged");
        self.cx.control.dead_lettered.fetch_add(delivered.rejected, Ordering::Relaxed);
        if let Some(handle) = delivered.dead_letters {
            let (destination, handle_json) = (self.destination, handle.to_string());
            self.finished.add(Some(StagedFile { destination, handle_json, ..Default::default() }));
        }
        Ok(())
    }
}
