//! Erasing secrets from memory.

/// Overwrites `values` with zeros that the compiler must not remove.
///
/// `Zeroize` writes one element at a time, which is too slow for polynomials.
#[inline]
pub(crate) fn wipe<T: Copy + Default>(values: &mut [T]) {
    values.fill(T::default());
    zeroize::optimization_barrier(values);
}

/// Bytes of stack to clear after a hash, a cipher or a curve operation.
pub(crate) const SHALLOW: usize = 8 << 10;
/// Bytes of stack to clear after a back end has multiplied the base point, or hashed in lanes.
pub(crate) const MEDIUM: usize = 20 << 10;
/// Bytes of stack to clear after lattice arithmetic.
pub(crate) const DEEP: usize = 64 << 10;

/// Runs `work`, then overwrites the `DEPTH` bytes of stack below the caller.
///
/// Moves and spilled registers leave copies of secrets on the stack, and so do libraries that do
/// not wipe their locals. No destructor can reach those. Rust promises no stack layout, so this is
/// a best effort.
pub(crate) fn scrubbed<const DEPTH: usize, T>(work: impl FnOnce() -> T) -> T {
    #[inline(never)]
    fn in_own_frame<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(never)]
    fn overwrite<const DEPTH: usize>() {
        let zeros = [0u8; DEPTH];
        zeroize::optimization_barrier(&zeros);
    }

    let result = in_own_frame(work);
    overwrite::<DEPTH>();
    result
}
