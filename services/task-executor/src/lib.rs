//! task-executor
