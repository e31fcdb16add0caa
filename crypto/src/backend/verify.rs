//! The curve arithmetic of Ed25519 verification, with a signature in each lane.

use super::edwards::{Curve, digits};
use super::field::{Field, Fractions, divide};
use super::kernels::Equation;

pub(super) fn each_holds_vartime<const LANES: usize, F: Field<LANES>>(
    f: F,
    equations: &[Equation],
) -> Vec<bool> {
    let curve = Curve::new(f);
    let base = curve.multiples(&curve.base());

    let (mut fractions, mut on_curve) = (Vec::new(), Vec::new());
    for group in equations.chunks(LANES) {
        let group: [_; LANES] = std::array::from_fn(|lane| &group[lane % group.len()]);
        let (keys, valid) = curve.decode_vartime(group.map(|it| &it.key));
        let keys = curve.multiples(&keys);
        let challenges = group.map(|it| digits(it.challenge.as_bytes()));
        let responses = group.map(|it| digits(it.response.as_bytes()));

        let mut sum = Curve::<LANES, F>::identity();
        for at in (0..64).rev() {
            curve.double(&mut sum, 4);
            curve.add(
                &mut sum,
                &curve.pick(&keys, challenges.each_ref().map(|it| -it[at])),
            );
            curve.add(
                &mut sum,
                &curve.pick(&base, responses.each_ref().map(|it| it[at])),
            );
        }
        fractions.extend([sum.x, sum.y].map(|x| Fractions { x, z: sum.z }));
        on_curve.extend(valid);
    }

    let mut coordinates = vec![[0; 32]; fractions.len() * LANES];
    divide(f, &mut fractions, &mut coordinates);
    let holds = |at: usize| {
        let x = at / LANES * 2 * LANES + at % LANES;
        let mut y = coordinates[x + LANES];
        y[31] |= coordinates[x][0] << 7;
        on_curve[at] && y == equations[at].commitment
    };
    (0..equations.len()).map(holds).collect()
}
