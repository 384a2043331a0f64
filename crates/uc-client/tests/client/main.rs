//! The client against servers that each test starts on loopback.

mod access;
mod catalog;
mod commits;
mod errors;
mod names;
mod network;
mod paging;
mod private;
mod profiles;
mod renewal;
mod retries;
mod secrets;
mod sign_in;
#[cfg(all(feature = "aws", feature = "azure", feature = "gcp"))]
mod stores;
mod support;

#[cfg(not(all(feature = "aws", feature = "azure", feature = "gcp")))]
#[test]
#[ignore = "needs the features aws, azure and gcp"]
fn stores() {
    panic!("run with --all-features");
}
