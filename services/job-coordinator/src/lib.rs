//! job-coordinator
