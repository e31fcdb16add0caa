/// The version of the handshake, which a client sends in its first message.
pub(crate) const VERSION: u8 = 1;
