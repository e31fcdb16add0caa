//! Client requests to Valgrind's Memcheck, for the constant-time check.
//!
//! Memcheck reports every branch and address that depends on undefined memory, so secrets are
//! marked undefined. Outside Valgrind, and on other CPUs than x86-64, the requests do nothing.

/// The request numbers of `memcheck.h` start at the letters `MC`.
const MEMCHECK: usize = 0x4d43_0000;
const MAKE_MEM_UNDEFINED: usize = MEMCHECK + 1;
const MAKE_MEM_DEFINED: usize = MEMCHECK + 2;
const GET_VBITS: usize = MEMCHECK + 8;

/// From now on, `bytes` and all that is computed from them must steer nothing.
pub fn mark_secret(bytes: &mut [u8]) {
    request([
        MAKE_MEM_UNDEFINED,
        bytes.as_mut_ptr() as usize,
        bytes.len(),
        0,
        0,
        0,
    ]);
}

/// From now on, `bytes` may steer branches and addresses.
pub fn mark_public(bytes: &mut [u8]) {
    request([
        MAKE_MEM_DEFINED,
        bytes.as_mut_ptr() as usize,
        bytes.len(),
        0,
        0,
        0,
    ]);
}

/// Whether Memcheck is running and holds every one of `bytes` to depend on a secret.
pub fn is_secret(bytes: &[u8]) -> bool {
    let mut undefined = vec![0u8; bytes.len()];
    request([
        GET_VBITS,
        bytes.as_ptr() as usize,
        undefined.as_mut_ptr() as usize,
        bytes.len(),
        0,
        0,
    ]);
    undefined.iter().all(|&bits| bits != 0)
}

#[cfg(target_arch = "x86_64")]
fn request(arguments: [usize; 6]) {
    // SAFETY: the rotations add up to 128 bits and the exchange is of a register with itself, so
    // a CPU changes only flags. Valgrind recognises the sequence, reads the six words, and writes
    // only `rdx` and the buffer that `is_secret` lends it.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3",
            "rol rdi, 13",
            "rol rdi, 61",
            "rol rdi, 51",
            "xchg rbx, rbx",
            in("rax") arguments.as_ptr(),
            inout("rdx") 0usize => _,
            options(nostack),
        );
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn request(_arguments: [usize; 6]) {}
