mod counting;
mod cursors;
mod discovery;
