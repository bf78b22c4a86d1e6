//! What the engine takes for a preview's file: lines on their way to the caller.

use std::io::{self, Write};
use std::sync::Arc;

use trawl_engine::File;
use trawl_engine::lake::Bounds;
use trawl_proto::v1::ReportSampleRequest;

use crate::attempt::Context;

/// Each write holds whole lines, as on stdout.
pub struct Sample(pub Arc<Context>);

impl Write for Sample {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Context { peers, attempt, control, .. } = &*self.0;
        let lines = String::from_utf8_lossy(bytes).lines().map(str::to_owned).collect();
        let mut client = peers.dispatch();
        let report = client.report_sample(ReportSampleRequest { job_id: attempt.job_id.clone(), lines });
        let answer = tokio::runtime::Handle::current().block_on(control.stop.run_until_cancelled(report));
        if answer
            .transpose()
            .map_err(|status| io::Error::other(status.message()))?
            .is_some_and(|answer| answer.get_ref().enough)
        {
            control.stop.cancel();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl File for Sample {
    fn finish(self: Box<Self>, _events: u64, _: Option<&Bounds>) -> io::Result<()> {
        Ok(())
    }
}
