//! The store's suite. Every test runs on SQLite and on a real Postgres.

mod access;
mod config;
mod fencing;
mod harness;
mod lake;
mod lifecycle;
mod reaping;
mod schedules;
mod sharing;
mod tracking;

/// Makes two tests, one for each database, of each `async fn(&Harness)` named.
macro_rules! on_both_databases {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test]
            async fn $test() {
                super::$test(&$crate::tests::Harness::sqlite().await).await;
            })*
        }
        mod postgres {
            $(#[tokio::test]
            async fn $test() {
                super::$test(&$crate::tests::Harness::postgres().await).await;
            })*
        }
    };
}

use harness::Harness;
use on_both_databases;
