//! A plugin for `qemu-aarch64`, for a guest with one thread.
//!
//! Whenever the guest yields, it prints a line to stderr about the time since the last yield: the
//! number of instructions, a hash of the addresses of the blocks that ran, and a hash of the
//! addresses of all loads and stores.

// Only qemu has the functions below, so no test program could be linked with them.
#![cfg(all(target_os = "linux", not(test)))]

use std::ffi::{c_int, c_uint, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const SCHED_YIELD: i64 = 124;
const NO_REGISTERS: c_int = 0;
const LOADS_AND_STORES: c_int = 3;

/// A block or an instruction, which only qemu looks into.
type Handle = *mut c_void;

unsafe extern "C" {
    fn qemu_plugin_register_vcpu_tb_trans_cb(id: u64, call: unsafe extern "C" fn(u64, Handle));
    fn qemu_plugin_register_vcpu_syscall_cb(
        id: u64,
        call: extern "C" fn(u64, c_uint, i64, u64, u64, u64, u64, u64, u64, u64, u64),
    );
    fn qemu_plugin_register_vcpu_tb_exec_cb(
        block: Handle,
        call: extern "C" fn(c_uint, usize),
        flags: c_int,
        data: usize,
    );
    fn qemu_plugin_register_vcpu_mem_cb(
        instruction: Handle,
        call: extern "C" fn(c_uint, u32, u64, usize),
        flags: c_int,
        accesses: c_int,
        data: usize,
    );
    fn qemu_plugin_tb_n_insns(block: Handle) -> usize;
    fn qemu_plugin_tb_vaddr(block: Handle) -> u64;
    fn qemu_plugin_tb_get_insn(block: Handle, index: usize) -> Handle;
}

/// The version of the plugin interface that qemu 7.2 has.
#[unsafe(export_name = "qemu_plugin_version")]
pub static VERSION: c_int = 1;

static INSTRUCTIONS: AtomicU64 = AtomicU64::new(0);
static BLOCKS: AtomicU64 = AtomicU64::new(0);
static ACCESSES: AtomicU64 = AtomicU64::new(0);

#[unsafe(no_mangle)]
extern "C" fn qemu_plugin_install(id: u64, _: Handle, _: c_int, _: Handle) -> c_int {
    // SAFETY: the id is qemu's own, and the functions have the types that it documents.
    unsafe {
        qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
        qemu_plugin_register_vcpu_syscall_cb(id, called_the_system);
    }
    0
}

/// A block has at most 512 instructions, so its length fits below its address in one word.
const LENGTH_BITS: u32 = 10;

unsafe extern "C" fn translated(_: u64, block: Handle) {
    // SAFETY: qemu keeps the block and its instructions alive during this call.
    unsafe {
        let length = qemu_plugin_tb_n_insns(block);
        let both = (qemu_plugin_tb_vaddr(block) as usize) << LENGTH_BITS | length;
        qemu_plugin_register_vcpu_tb_exec_cb(block, entered, NO_REGISTERS, both);
        for index in 0..length {
            let it = qemu_plugin_tb_get_insn(block, index);
            qemu_plugin_register_vcpu_mem_cb(it, accessed, NO_REGISTERS, LOADS_AND_STORES, 0);
        }
    }
}

extern "C" fn entered(_: c_uint, both: usize) {
    INSTRUCTIONS.fetch_add(both as u64 % (1 << LENGTH_BITS), Relaxed);
    mix(&BLOCKS, both as u64);
}

extern "C" fn accessed(_: c_uint, _: u32, address: u64, _: usize) {
    mix(&ACCESSES, address);
}

fn mix(hash: &AtomicU64, value: u64) {
    let mixed = (hash.load(Relaxed) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    hash.store(mixed.rotate_left(29), Relaxed);
}

#[rustfmt::skip]
extern "C" fn called_the_system(
    _: u64, _: c_uint, number: i64, _: u64, _: u64, _: u64, _: u64, _: u64, _: u64, _: u64, _: u64,
) {
    if number == SCHED_YIELD {
        let [count, blocks, accesses] =
            [&INSTRUCTIONS, &BLOCKS, &ACCESSES].map(|it| it.swap(0, Relaxed));
        eprintln!("{count} {blocks} {accesses}");
    }
}
