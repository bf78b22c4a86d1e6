//! Events through a dataset and back.
