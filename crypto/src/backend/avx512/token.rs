use crate::backend::avx2::Avx2;

/// Proof that this CPU has every extension that this back end uses. Only [`Avx512::detect`] makes one.
#[derive(Clone, Copy)]
pub(crate) struct Avx512(Avx2);

impl Avx512 {
    pub(in crate::backend) fn detect() -> Option<Self> {
        let supported = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512bitalg")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512ifma")
            && is_x86_feature_detected!("avx512vbmi")
            && is_x86_feature_detected!("avx512vbmi2");
        Avx2::detect().filter(|_| supported).map(Self)
    }

    /// A CPU with AVX-512 has AVX2 too.
    #[inline(always)]
    pub(super) fn avx2(self) -> Avx2 {
        self.0
    }
}
