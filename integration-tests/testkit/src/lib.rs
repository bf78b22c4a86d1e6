//! Real servers for tests. Each listens on a free loopback port, keeps its data in a scratch folder,
//! and is stopped and cleaned up when its handle is dropped or the test process dies.

mod authority;
mod azurite;
mod chromedriver;
mod etcd;
mod google_storage;
mod haproxy;
mod mariadb;
mod minio;
mod postgres;
mod server;
mod tools;

pub use authority::{Authority, Certificate};
pub use azurite::Azurite;
pub use chromedriver::ChromeDriver;
pub use etcd::Etcd;
pub use google_storage::GoogleStorage;
pub use haproxy::Haproxy;
pub use mariadb::MariaDb;
pub use minio::Minio;
pub use postgres::Postgres;
pub use server::free_port;
pub use tools::tool;
