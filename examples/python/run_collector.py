"""Runs a stored collector on the server in TRAWL_SERVER, and follows the job to its end."""

import argparse
import os
import sys
import uuid
from pathlib import Path

import grpc
from trawl.v1 import job_pb2, job_service_pb2, job_service_pb2_grpc


def connect(url: str) -> grpc.Channel:
    if not url.startswith("https://"):
        return grpc.insecure_channel(url.removeprefix("http://"))
    authority = os.environ.get("TRAWL_TLS_CA")
    credentials = grpc.ssl_channel_credentials(Path(authority).read_bytes() if authority else None)
    return grpc.secure_channel(url.removeprefix("https://"), credentials)


def run(channel: grpc.Channel, token: str, collector: str) -> job_pb2.Job:
    jobs = job_service_pb2_grpc.JobServiceStub(channel)
    metadata = [("authorization", f"Bearer {token}")]
    # With the same request_id, this call could be repeated without starting a second job.
    request = job_service_pb2.RunCollectorRequest(
        run=job_service_pb2.Run(collector=collector), request_id=str(uuid.uuid4())
    )
    job: job_pb2.Job = jobs.RunCollector(request, metadata=metadata, timeout=30).job
    for update in jobs.WatchJob(job_service_pb2.WatchJobRequest(job_id=job.id), metadata=metadata):
        job = update.job
        print(f"{job_pb2.JobState.Name(job.state)}: {job.counters.events_delivered} events")
    return job


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("collector")
    collector = parser.parse_args().collector
    token = os.environ.get("TRAWL_TOKEN") or sys.exit("set TRAWL_TOKEN to a token of the server")
    with connect(os.environ.get("TRAWL_SERVER", "http://127.0.0.1:7700")) as channel:
        try:
            job = run(channel, token, collector)
        except grpc.RpcError as error:
            sys.exit(f"{error.code().name}: {error.details()}")
    if job.state != job_pb2.JOB_STATE_SUCCEEDED:
        sys.exit("\n".join(job.errors) or 1)


if __name__ == "__main__":
    main()
