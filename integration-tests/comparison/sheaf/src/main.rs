//! Sheaf's turns, as a native program.

fn main() -> anyhow::Result<()> {
    sheaf_crypto::Backend::check_env()?;
    harness::serve::<time_sheaf::Relay>(&time_sheaf::about())
}
