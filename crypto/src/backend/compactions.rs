//! The table with which the vector back ends drop rejected coefficients.

/// For each set of 8 coefficients to keep, the shuffle that moves them to the front.
pub(super) static COMPACTIONS: [[u8; 16]; 256] = {
    let mut table = [[0; 16]; 256];
    let mut mask = 0;
    while mask < 256 {
        let (mut remaining, mut at) = (mask as u8, 0);
        while remaining != 0 {
            let source = 2 * remaining.trailing_zeros() as u8;
            (table[mask][at], table[mask][at + 1]) = (source, source + 1);
            remaining &= remaining - 1;
            at += 2;
        }
        mask += 1;
    }
    table
};
