//! Integers modulo p = 2^255 − 19, one in each lane of a vector back end.

/// Arithmetic on `LANES` elements at once, in constant time. `self` proves that the CPU can do it.
///
/// Carries are delayed for speed, so an element is in one of four states. Each back end says how
/// large the limbs may be in each state.
///
/// | State | Comes from | May go into |
/// |---|---|---|
/// | tight | `decode`, `tighten`, `multiply`, `square` | anything |
/// | loose | `sum`, `difference` | products, squares and `scale_and_add` |
/// | scaled | `scale_and_add` | products and squares |
/// | raw | `multiply_raw`, `square_raw` | `sum`, `difference` and `tighten` |
///
/// `select` does not change the state. Call these methods inside [`Field::vectorized`], because
/// anywhere else each instruction may become a function call.
pub(crate) trait Field<const LANES: usize>: Copy {
    /// One element in each lane. The default is zero, and is tight.
    type Elements: Copy + Default;
    /// A set of lanes, which may be secret.
    type Mask: Copy;

    const ONE: Self::Elements;

    /// Runs `work` in a function that has the CPU's features. The closure, and every function between
    /// it and these methods, must be `#[inline(always)]`.
    fn vectorized<T>(self, work: impl FnOnce() -> T) -> T;

    /// Ignores the top bit of each, as RFC 7748 asks.
    fn decode(self, encoded: [&[u8; 32]; LANES]) -> Self::Elements;

    /// Writes the least residues of as many lanes as `out` has room for.
    fn encode(self, value: &Self::Elements, out: &mut [[u8; 32]]);

    /// The lanes whose bits are set, counting from the lowest.
    fn mask(self, bits: u8) -> Self::Mask;

    fn zero_lanes(self, value: &Self::Elements) -> Self::Mask;

    /// `b` in the given lanes, and `a` in the others.
    fn select(self, a: &Self::Elements, b: &Self::Elements, lanes: Self::Mask) -> Self::Elements;

    fn sum(self, a: &Self::Elements, b: &Self::Elements) -> Self::Elements;

    fn difference(self, a: &Self::Elements, b: &Self::Elements) -> Self::Elements;

    fn multiply_raw(self, a: &Self::Elements, b: &Self::Elements) -> Self::Elements;

    fn square_raw(self, a: &Self::Elements) -> Self::Elements;

    fn tighten(self, raw: Self::Elements) -> Self::Elements;

    /// `a × factor + b`.
    fn scale_and_add(self, a: &Self::Elements, factor: u32, b: &Self::Elements) -> Self::Elements;

    #[inline(always)]
    fn multiply(self, a: &Self::Elements, b: &Self::Elements) -> Self::Elements {
        self.tighten(self.multiply_raw(a, b))
    }

    #[inline(always)]
    fn square(self, a: &Self::Elements) -> Self::Elements {
        self.tighten(self.square_raw(a))
    }

    /// `a` to the power 2^`squarings`, times `b`.
    #[inline(never)]
    fn square_and_multiply(
        self,
        a: &Self::Elements,
        squarings: usize,
        b: &Self::Elements,
    ) -> Self::Elements {
        self.vectorized(
            #[inline(always)]
            || {
                let mut power = *a;
                for _ in 0..squarings {
                    power = self.square(&power);
                }
                self.multiply(&power, b)
            },
        )
    }

    /// The power (p − 5) / 8 = 2^252 − 3, from which roots and inverses follow.
    fn power_for_root(self, a: &Self::Elements) -> Self::Elements {
        // `ones_n` has the exponent 2^n − 1.
        let ones_2 = self.square_and_multiply(a, 1, a);
        let ones_4 = self.square_and_multiply(&ones_2, 2, &ones_2);
        let ones_5 = self.square_and_multiply(&ones_4, 1, a);
        let ones_10 = self.square_and_multiply(&ones_5, 5, &ones_5);
        let ones_20 = self.square_and_multiply(&ones_10, 10, &ones_10);
        let ones_40 = self.square_and_multiply(&ones_20, 20, &ones_20);
        let ones_50 = self.square_and_multiply(&ones_40, 10, &ones_10);
        let ones_100 = self.square_and_multiply(&ones_50, 50, &ones_50);
        let ones_200 = self.square_and_multiply(&ones_100, 100, &ones_100);
        let ones_250 = self.square_and_multiply(&ones_200, 50, &ones_50);
        self.square_and_multiply(&ones_250, 2, a)
    }

    /// The power p − 2 = 8 (2^252 − 3) + 3, which is zero for zero.
    fn invert(self, a: &Self::Elements) -> Self::Elements {
        let cube = self.square_and_multiply(a, 1, a);
        self.square_and_multiply(&self.power_for_root(a), 3, &cube)
    }
}

/// `x / z` in each lane.
#[derive(Clone, Copy, Default)]
pub(super) struct Fractions<E> {
    pub(super) x: E,
    pub(super) z: E,
}

/// Writes each `x / z`, or zero where `z` is zero. Both must be tight.
#[inline(never)]
pub(super) fn divide<const LANES: usize, F: Field<LANES>>(
    f: F,
    fractions: &mut [Fractions<F::Elements>],
    out: &mut [[u8; 32]],
) {
    f.vectorized(
        #[inline(always)]
        || {
            // Each x is multiplied by the product of all z before it, so that one inverse serves all.
            let mut product = F::ONE;
            for Fractions { x, z } in &mut *fractions {
                // A point of small order gives z = 0, which would zero the whole product.
                let infinite = f.zero_lanes(z);
                *x = f.multiply(&f.select(x, &Default::default(), infinite), &product);
                *z = f.select(z, &F::ONE, infinite);
                product = f.multiply(&product, z);
            }
            let mut inverse = f.invert(&product);
            for (out, Fractions { x, z }) in out.chunks_mut(LANES).zip(&*fractions).rev() {
                f.encode(&f.multiply(x, &inverse), out);
                inverse = f.multiply(&inverse, z);
            }
        },
    );
}
